"""The sizes past which input is refused, and those at which the model cuts it."""

MAX_RECORD_BYTES = 16 * 2**20
MAX_JSON_DEPTH = 100
MAX_DIALOGUE_MESSAGES = 100_000
MAX_ARCHIVE_FILES = 100_000
# An archive may unpack to the larger of these. Real text packs 3 to 30 times.
MAX_UNPACKED_BYTES = 256 * 2**20
MAX_UNPACKED_RATIO = 100

# Longer turns are stored whole; the model cuts them, and the report counts them.
MAX_TURN_TOKENS = 60
CONTEXT_TURNS = 3
