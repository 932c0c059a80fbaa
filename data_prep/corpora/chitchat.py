"""The built-in corpus: the Chit-Chat Challenge conversations of the BYU PCC lab."""

import re
from importlib.util import find_spec
from pathlib import Path

from data_prep.corpora.corpus import Corpus
from data_prep.dialogue import Dialogue, Message, Records
from data_prep.errors import DataError
from data_prep.files import SourceFile
from data_prep.personal import has_address_or_long_number
from data_prep.readers.json_stream import JsonStream
from data_prep.turns import Rules

_SLURS = re.compile(
    r"\b(?:nigg(?:a|er)|negro|fag(?:got)?|dyke|trann(?:y|ie)|retard(?:ed)?|kike|chink|gook|spic"
    r"|coon|wetback|gyps(?:y|ie)|gypped|midget|slut\w*|whore|cunt)s?\b",
    re.IGNORECASE,
)


def _screen(text: str) -> str | None:
    """Nobody reads this corpus before it is used, so any long number counts as personal."""
    if has_address_or_long_number(text):
        return "personal_details"
    return "offensive_word" if _SLURS.search(text) else None


def fetch() -> Path:
    spec = find_spec("chitchat_dataset")
    if spec is None or spec.origin is None:
        raise DataError("The built-in corpus is missing. Run `pip install chitchat-dataset`.")
    return Path(spec.origin).with_name("dataset.json")


def read(files: list[SourceFile], warnings: list[str]) -> Records:
    with files[0].open() as text:
        for _, _, record in JsonStream(text, files[0].label).members():
            turns = (" ".join(part["text"].strip() for part in t) for t in record["messages"])
            yield Dialogue([Message(None, turn) for turn in turns])


# Short replies are what a small model can learn in a few minutes.
CHITCHAT = Corpus(fetch, list, read, Rules(ready_turns=True, max_reply_words=20, screen=_screen))
