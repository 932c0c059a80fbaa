"""The choices that shape prepared data."""

import re
from dataclasses import dataclass
from typing import Literal, get_args

import jmespath
import regex

from data_prep.errors import DataError
from data_prep.text import check_encoding
from data_prep.vocabulary import SPECIALS

Respond = Literal["all", "assistant"]
Format = Literal[
    "json", "jsonl", "csv", "tsv", "parquet", "spreadsheet", "text", "parlai",
    "sgd", "multiwoz", "cornell", "dailydialog",
]  # fmt: skip
SplitBy = Literal["id", "opening", "text"]

DEFAULT_GAP = "4h"
LINE_GROUPS = ("text", "speaker", "date", "time", "conversation")
_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?(s|m|h|d|w)(?:ec|econd|in|inute|r|our|ay|eek)?s? ?", re.I)
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


@dataclass(frozen=True)
class PrepareOptions:
    """Each field is the `pcvae prepare` option of the same name; None means "work it out"."""

    format: Format | None = None
    encoding: str | None = None
    skip_bad: bool = False

    conversation_column: str | None = None
    speaker_column: str | None = None
    text_column: str | None = None
    order_column: str | None = None
    context_column: str | None = None
    response_column: str | None = None
    time_format: str | None = None

    respond: Respond | None = None
    assistant: tuple[str, ...] = ()
    max_reply_words: int | None = None

    redact: bool = False
    redact_pattern: tuple[str, ...] = ()

    holdout: float = 0.1
    drop_overlap: bool = False

    vocabulary_size: int = 20_000
    min_count: int | None = None

    facts_column: tuple[str, ...] = ()
    no_facts: bool = False
    ignore_column: tuple[str, ...] = ()
    gap: str | None = None
    split_by: SplitBy | None = None
    learn_unreviewed: bool = False
    select: str | None = None
    line_pattern: str | None = None
    as_is: bool = False

    def gap_seconds(self, is_chat: bool) -> float:
        """The silence that ends a dialogue, or 0. Unless it is given, only a chat has one."""
        gap = self.gap or (DEFAULT_GAP if is_chat else "none")
        return sum(float(n) * _SECONDS[unit.lower()] for n, unit in _DURATION.findall(gap))

    @property
    def redacts(self) -> bool:
        return self.redact or bool(self.redact_pattern)

    def __post_init__(self) -> None:
        for name in ("assistant", "redact_pattern", "facts_column", "ignore_column"):
            object.__setattr__(self, name, tuple(getattr(self, name) or ()))  # to be hashable
        for name, kind in (("format", Format), ("respond", Respond), ("split_by", SplitBy)):
            if getattr(self, name) not in (None, *get_args(kind)):
                choices = ", ".join(get_args(kind))
                raise DataError(f"--{name.replace('_', '-')} must be one of: {choices}.")
        if self.gap not in (None, "none", "0") and (not self.gap or _DURATION.sub("", self.gap)):
            raise DataError(
                "--gap must be a duration with its unit, such as 30m, 6h or 2d; or none."
            )
        least = {"vocabulary_size": len(SPECIALS) + 1, "min_count": 1, "max_reply_words": 0}
        for name, bound in least.items():
            if (value := getattr(self, name)) is not None and value < bound:
                raise DataError(f"--{name.replace('_', '-')} must be at least {bound}.")
        if not 0 <= self.holdout < 0.5:
            raise DataError("--holdout must be at least 0 and below 0.5.")
        if self.assistant and self.respond == "all":
            raise DataError("--assistant learns one side and --respond all both. Give only one.")
        if self.facts_column and self.no_facts:
            raise DataError("--facts-column gives facts and --no-facts none. Give only one.")
        if self.encoding is not None:
            check_encoding(self.encoding)
        for pattern in self.redact_pattern:
            try:
                re.compile(pattern)
            except re.error as error:
                raise DataError(
                    f"--redact-pattern {pattern} is not a regular expression: {error}."
                ) from error
        try:
            jmespath.compile("@" if self.select is None else self.select)
            groups = regex.compile(self.line_pattern or "(?P<text>)").groupindex.keys()
        except (jmespath.exceptions.JMESPathError, RecursionError) as error:
            raise DataError(f"--select is not a JMESPath expression. {error}") from None
        except regex.error as error:
            raise DataError(f"--line-pattern is not a regular expression: {error}.") from None
        if "text" not in groups or not groups <= {*LINE_GROUPS}:
            raise DataError(
                "--line-pattern needs a group (?P<text>...). "
                f"Its other groups may be called {', '.join(LINE_GROUPS[1:])}."
            )
