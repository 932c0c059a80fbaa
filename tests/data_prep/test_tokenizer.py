from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.tokenize import NLTKWordTokenizer

from data_prep.errors import DataError
from data_prep.tokenizer import detokenize, tokenize
from data_prep.vocabulary import BOS, EOS, SEP, UNK, Vocabulary

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=200)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("I don't know. It's at 17:15.", "i do n't know . it 's at 17:15 ."),
        ("Mr. Day pays $3.50 at 5 p.m., okay?", "mr. day pays $ 3.50 at 5 p.m. , okay ?"),
        ("Mail <email>, or (<phone>).", "mail <email> , or ( <phone> ) ."),
        ("I ’ ll say “no”…", "i 'll say `` no '' ..."),
        ("<unk>", "< unk >"),
        ("Привет, мир. नमस्ते दुनिया", "привет , мир . नमस्ते दुनिया"),
    ],
)
def test_tokens(text, tokens):
    assert tokenize(text) == tokens.split()


def test_forms_that_look_alike_give_the_same_tokens():
    assert tokenize("She’s in the ‘cafe\u0301’, isn’t she?") == tokenize(
        "She's in the 'café', isn't she?"
    )


@SEEDED
@given(
    st.lists(st.sampled_from(["can", "not", "Gon", "na", "do", "é", "7", "n", "I"]), max_size=3),
    st.sampled_from(["", "n't", "'s", "'m", "'d", "'ll", "'re", "'ve", "'", "N'T"]),
    st.sampled_from(["", ".", ",", "?", "!", "?!", ")"]),
)
def test_the_short_cut_for_ordinary_words_agrees_with_nltk(stem, clitic, mark):
    word = "".join(stem) + clitic + mark
    assert tokenize(word) == [token.lower() for token in NLTKWordTokenizer().tokenize(word)]


@pytest.mark.parametrize(
    "text",
    [
        "I cannot go, and I'm not gonna. Don't ask!",
        'He said "not yet" (twice); it costs $5, or 10%.',
        "The kings' hotel is 'cheap' at 17:15... really?",
        "Ask dr. who at 5 p.m. today :)",
    ],
)
def test_detokenising_restores_the_text(text):
    assert detokenize(tokenize(text)) == text


@SEEDED
@given(st.text())
def test_any_text_gives_tokens_without_spaces(text):
    tokens = tokenize(text)
    assert " ".join(tokens).split() == tokens
    assert bool(detokenize(tokens)) == bool(tokens)


def test_the_vocabulary_is_ordered_and_limited():
    counts = Counter(b=3, a=3, c=9, d=2, e=1)
    assert Vocabulary.from_counts(counts, Counter(), 99, 2).words[5:] == ["c", "a", "b", "d"]
    vocabulary = Vocabulary.from_counts(counts, Counter(), 7, 1)
    assert vocabulary.encode(["c", "a", "b", "<eos>", "<pad>"]) == [5, 6, UNK, UNK, UNK]
    assert "c" in vocabulary and "<eos>" not in vocabulary and len(vocabulary) == 7


def test_words_are_shown_in_their_usual_case(read):
    turns = ["The one to Cambridge? TR1234 is.", "Is the Cambridge one the cambridge one?"]
    vocabulary = read("a.jsonl", [turns]).data.vocabulary
    vocabulary = Vocabulary.from_json(vocabulary.to_json())
    ids = vocabulary.encode(tokenize("is tr1234 the one to cambridge?"))
    assert vocabulary.text([BOS, *ids, SEP, EOS]) == "Is TR1234 the one to Cambridge?"


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ([], "damaged"),
        ({"format_version": 1, "words": ["a"], "casing": {}}, "damaged"),
        ({"format_version": 2}, "newer"),
    ],
)
def test_a_bad_vocabulary_is_refused(value, cause):
    with pytest.raises(DataError, match=cause):
        Vocabulary.from_json(value)
