"""What the metrics take, from Python or from files: for each context, a reply and one or more
references."""

import unicodedata
from collections.abc import Sequence
from itertools import zip_longest

from data_prep.errors import DataError
from data_prep.text import read_text


def check_aligned(replies: Sequence[object], references: Sequence[Sequence[str]]) -> None:
    if isinstance(replies, str):
        raise DataError("The replies are one string. Pass a list, with one entry per context.")
    if len(replies) != len(references):
        raise DataError(
            f"The numbers of replies ({len(replies):,}) and of reference lists "
            f"({len(references):,}) differ. Pass one list of references per reply."
        )
    if len(replies) == 0:
        raise DataError("There are no replies to score. Pass at least one.")
    check_groups(references, "references")


def check_groups(groups: Sequence[Sequence[str]], name: str) -> None:
    """Refuse an empty group, and a bare string, which would be read as a list of letters."""
    for index, group in enumerate(groups):
        if isinstance(group, str) or len(group) == 0:
            raise DataError(f"{name}[{index}] must be a list of one or more strings.")


def read_reply_files(
    hypotheses: str, references: Sequence[str]
) -> tuple[list[str], list[list[str]]]:
    """The replies, and the references of each, as `score_replies` takes them.

    A blank line is an empty reply, or a reference that this file does not give. A line that is
    blank in every file is neither, and is skipped.
    """
    paths = [hypotheses, *references]
    columns = [_read_lines(path) for path in paths]
    if not any(map(any, columns[1:])):
        raise DataError(f"{references[0]} has only blank lines. Write one reference a line.")
    _check_lengths(paths, columns)
    rows = [row for row in zip_longest(*columns, fillvalue="") if any(row)]
    return [row[0] for row in rows], [list(filter(None, row[1:])) or [""] for row in rows]


def _read_lines(path: str) -> list[str]:
    # Not `splitlines`, which also splits at form feeds and Unicode separators inside a reply.
    lines = unicodedata.normalize("NFC", read_text(path)).split("\n")
    if not lines[-1]:
        lines.pop()
    if not lines:
        raise DataError(f"{path} is empty. Write one reply a line.")
    return [line.strip() for line in lines]


def _check_lengths(paths: Sequence[str], columns: Sequence[Sequence[str]]) -> None:
    shortest = min(range(len(paths)), key=lambda i: len(columns[i]))
    length = len(columns[shortest])
    for path, lines in zip(paths, columns, strict=True):
        if any(lines[length:]):
            raise DataError(
                f"{path} has {len(lines):,} lines but {paths[shortest]} has {length:,}. Each file "
                "needs one line per reply, in the same order; a blank line counts as a line."
            )
