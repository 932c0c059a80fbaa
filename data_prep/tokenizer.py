"""Text to NLTK's word tokens and back, with no downloaded data."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache, lru_cache

PLACEHOLDERS = ("<email>", "<phone>", "<card>", "<number>", "<redacted>")
SENTENCE_ENDS = frozenset(".?!")

_PLACEHOLDER = re.compile(f"({'|'.join(PLACEHOLDERS)})")
_PLAIN_FORMS = str.maketrans(
    dict.fromkeys("‘’ʼ´", "'") | dict.fromkeys("“”„", '"') | {"…": "...", "\ufeff": ""}
)
_SPACED_CONTRACTION = re.compile(r"(?<=\w) ' (?=(?:s|t|d|m|ll|re|ve)\b)", re.IGNORECASE)
_ABBREVIATION = re.compile(
    r"(\W*)((?:mr|mrs|ms|dr|prof|st|jr|sr|vs|(?:[a-z]\.){1,4}[a-z])\.)(?!\.)(\W*)", re.IGNORECASE
)
# Most words need no call to NLTK, which is slow and takes seconds to import. It splits them so too.
_ORDINARY_WORD = re.compile(
    r"(?!(?i:cannot|gonna|wanna|gotta|gimme|lemme))(?:([^\W_]+?)(n't|'s|'m|'d|'ll|'re|'ve)?)?([.,?!])?"
)
_FINAL_STOP = re.compile(r"(.*\w\.)([,;:?!]\W*)")
# NLTK's patterns are slow on huge unbroken strings, which no model can use as words anyway.
_LONGEST_WORD = 200

_CLITICS = frozenset(["n't", "'s", "'m", "'d", "'ll", "'re", "'ve"])
_HALVES = frozenset(
    [("can", "not"), ("gon", "na"), ("wan", "na"), ("got", "ta"), ("gim", "me"), ("lem", "me")]
)
_CLOSERS = re.compile(r"[.,;:?!%)\]}»]+|''")
_OPENERS = frozenset(["(", "[", "{", "$", "#", "``", "«"])
_QUOTES = {"``": '"', "''": '"'}


def tokenize(text: str) -> list[str]:
    """Lower-cased NLTK tokens."""
    return [token.lower() for token in cased_tokens(text)]


def cased_tokens(text: str) -> list[str]:
    """NLTK tokens in the case in which they were written."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_PLAIN_FORMS)
    if " ' " in text:
        text = _SPACED_CONTRACTION.sub("'", text)
    tokens: list[str] = []
    for word in text.split():
        tokens += _split_word(word) if len(word) <= _LONGEST_WORD else (word,)
    return tokens


@lru_cache(maxsize=2**16)
def _split_word(word: str) -> tuple[str, ...]:
    """Tokenise what stands between two spaces.

    NLTK splits a full stop only from the end of its input. Handing it one word at a time thus
    finds every sentence's end without a trained sentence splitter, and lets us cache the result.
    """
    if word in PLACEHOLDERS or not word:
        return (word,) if word else ()
    if _PLACEHOLDER.search(word):
        return tuple(token for part in _PLACEHOLDER.split(word) for token in _split_word(part))
    if match := _ABBREVIATION.fullmatch(word):
        return (*_nltk()(match[1]), match[2], *_trailing(match[3]))
    if match := _ORDINARY_WORD.fullmatch(word):
        return tuple(filter(None, match.groups()))
    if match := _FINAL_STOP.fullmatch(word):
        return (*_nltk()(match[1]), *_trailing(match[2]))
    return tuple(_nltk()(word))


def _trailing(marks: str) -> list[str]:
    return ["''" if token == "``" else token for token in _nltk()(marks)]


@cache
def _nltk() -> Callable[[str], list[str]]:
    from nltk.tokenize import NLTKWordTokenizer  # slow to import

    return NLTKWordTokenizer().tokenize


def detokenize(tokens: Iterable[str]) -> str:
    """Readable text: punctuation and contractions rejoined, sentences and "I" capitalised."""
    words = list(tokens)
    pieces: list[str] = []
    previous = ""
    joins_next = starts_sentence = True
    in_quotes = False
    for position, token in enumerate(words):
        lowered = token.lower()
        joins = joins_next or (previous, lowered) in _HALVES
        joins_next = token in _OPENERS
        if token == "'":
            joins_next = not in_quotes and _opens_quote(previous, words[position + 1 :])
            in_quotes = joins_next
            joins = joins or not joins_next
        elif token == ":" and words[position + 1 : position + 2] in ([")"], ["("]):
            joins_next = True  # a smiley
        elif lowered in _CLITICS or _CLOSERS.fullmatch(token):
            joins = True
        if token == "i" or (starts_sentence and token[:1].islower()):
            token = _capitalised(token)
        if token in SENTENCE_ENDS:
            starts_sentence = True
        elif any(map(str.isalnum, token)):
            starts_sentence = False
        pieces.append(("" if joins else " ") + _QUOTES.get(token, token))
        previous = lowered
    return "".join(pieces)


def _opens_quote(previous: str, following: list[str]) -> bool:
    """A lone apostrophe closes a plural's possessive, or opens a quotation."""
    is_closed_later = following.count("'") % 2 == 1
    return bool(following) and (is_closed_later or not previous.endswith(("s", "in")))


def _capitalised(word: str) -> str:
    capital = word[0].upper() + word[1:]
    return capital if word.islower() and capital.lower() == word else word
