"""The sizes past which input is refused, and those at which the model cuts it."""

from data_prep.errors import DataError

MAX_RECORD_BYTES = 16 * 2**20
MAX_JSON_DEPTH = 100
MAX_DIALOGUE_MESSAGES = 100_000
MAX_FACTS_CHARACTERS = 1_000_000  # in one record's facts, or one message's
MAX_SHEET_CELLS = 30_000_000
MAX_ARCHIVE_FILES = 100_000
# An archive may unpack to the larger of these.
MAX_UNPACKED_BYTES = 256 * 2**20
MAX_UNPACKED_RATIO = 100

# Longer turns are stored whole; the model cuts them, and the report counts them.
MAX_TURN_TOKENS = 60
CONTEXT_TURNS = 3


class TooLarge(DataError):
    """A record is past the limit. If it only wraps others, they can still be read."""


def check_record_size(size: int, where: object) -> None:
    if size > MAX_RECORD_BYTES:
        raise TooLarge(
            f"{where}: this record is larger than the limit of {MAX_RECORD_BYTES >> 20} MiB. "
            "Check for a quote or bracket left open, and give each dialogue a record of its own."
        )


def check_dialogue_size(messages: int, characters: int, where: object) -> None:
    if messages > MAX_DIALOGUE_MESSAGES or characters > MAX_RECORD_BYTES:
        raise DataError(
            f"{where}: this dialogue is larger than the limit of {MAX_DIALOGUE_MESSAGES:,} "
            f"messages or {MAX_RECORD_BYTES >> 20} MiB. Divide it: with blank lines in plain "
            "text, with conversation ids in a table, or into several JSON records."
        )


def unpacking_allowance(packed_bytes: int) -> int:
    return max(MAX_UNPACKED_BYTES, MAX_UNPACKED_RATIO * packed_bytes)


def too_deep(where: object) -> DataError:
    return DataError(
        f"{where}: the JSON is nested deeper than the limit of {MAX_JSON_DEPTH} levels. "
        "Export the messages alone."
    )
