"""What the metrics take: for each context, a reply and one or more references."""

from collections.abc import Sequence

from data_prep.errors import DataError

Tokens = Sequence[str]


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
