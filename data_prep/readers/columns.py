"""Which column of a table holds what."""

from collections.abc import Sequence
from functools import lru_cache

from data_prep.errors import DataError
from data_prep.options import PrepareOptions
from data_prep.readers import fields
from data_prep.readers.fields import plain_name
from data_prep.readers.marks import MARKS

TITLE_LINES = 50  # how far down a table's header may be

# For each role, the names that suggest it, best first.
NAMES = {
    "text": fields.TEXT,
    "speaker": fields.SPEAKER,
    "conversation": (*fields.CONVERSATION, "id"),
    "order": fields.ORDER,
    "context": fields.CONTEXT,
    "response": fields.RESPONSE,
}
_MESSAGE_ROLES = ("text", "speaker", "conversation", "order")
_PAIR_ROLES = ("context", "response")
# These describe one message, so they cannot be a conversation id under a name we do not know.
_PER_MESSAGE = frozenset(
    [*fields.SPEAKER, *fields.ORDER, *MARKS, "", "messageid", "toolcalls", "toolcallid", "facts"]
)
NO_COLUMN = "none"

Columns = dict[str, str]  # role to column name


@lru_cache(maxsize=256)
def find_columns(header: tuple[str, ...], options: PrepareOptions) -> Columns | None:
    """The columns of a table of messages or of pairs; None if this is the header of neither."""
    names = {plain_name(name) or name.strip(): name for name in reversed(header) if name.strip()}
    for name in (*options.ignore_column, *options.facts_column):
        names.pop(plain_name(name), None)
    asked = {role: name for role in NAMES if (name := getattr(options, f"{role}_column"))}
    columns = {}
    for role, name in asked.items():
        if found := names.pop(plain_name(name) or name, None):
            columns[role] = found
        elif name != NO_COLUMN:
            return None

    def choose(roles: Sequence[str]) -> Columns:
        guesses = {
            role: next((names[name] for name in NAMES[role] if name in names), None)
            for role in roles
            if role not in asked
        }
        return {role: name for role, name in guesses.items() if name} | columns

    messages, pairs = choose(_MESSAGE_ROLES), choose(_PAIR_ROLES)
    is_messages = "text" in messages and len(messages.keys() & {"speaker", "conversation"}) > 0
    is_pairs = pairs.keys() - {"conversation"} == set(_PAIR_ROLES)
    # A table of pairs may well have an id or a "text" column too, but it has no speaker.
    has_speaker = messages.get("speaker") not in (None, *pairs.values())
    if is_pairs and (asked.keys() & set(_PAIR_ROLES) or not (is_messages and has_speaker)):
        if plain_name(messages.get("conversation", "id")) != "id":
            pairs["conversation"] = messages["conversation"]
        question = next((names[name] for name in fields.QUESTION if name in names), None)
        if question and plain_name(pairs["context"]) == "context" and "context" not in asked:
            pairs["passage"], pairs["context"] = pairs["context"], question
        if "input" in names and plain_name(pairs["context"]) == "instruction":
            pairs["input"] = names["input"]
        return pairs
    if not is_messages or asked.keys() & set(_PAIR_ROLES):
        return None
    if "order" not in asked and plain_name(messages.get("order", "")) == "date" and "time" in names:
        messages["time"] = names["time"]
    return messages


def first_header(
    rows: Sequence[Sequence[list[str]]], options: PrepareOptions
) -> tuple[int, int] | None:
    """Which row is the header, and which of the ways to split that row shows it."""
    ways = [(number, n, cells) for number, row in enumerate(rows) for n, cells in enumerate(row)]
    for number, way, cells in ways:
        if find_columns(tuple(cells), options):
            return number, way
    # A whole conversation may be in one cell. A title such as "Transcript" is the narrower line.
    whole = {*fields.DIALOGUE, *fields.CHOSEN, "text"}
    found = [each for each in ways if not whole.isdisjoint(map(plain_name, each[2]))]
    is_named = options.text_column or options.context_column or options.response_column
    return max(found, key=lambda each: len(each[2]))[:2] if found and not is_named else None


def check_header(header: Sequence[str], options: PrepareOptions, where: object) -> None:
    """Refuse, before its rows are read, a table that could be read in more than one way."""
    columns = find_columns(tuple(header), options) or {}
    check_columns(columns, header, where)
    linking = {*fields.PARENT, *fields.REPLY_TO, *fields.THREAD}
    if linking.isdisjoint(map(plain_name, header)):
        check_settled(columns, header, options, where)


def check_columns(columns: Columns, header: Sequence[str], where: object) -> None:
    plain = [plain_name(name) or name for name in header]
    for name in columns.values():
        if plain.count(plain_name(name) or name) > 1:
            raise DataError(f"{where}: two columns are called {name!r}. Rename one.")


def check_settled(
    columns: Columns, header: Sequence[str], options: PrepareOptions, where: object
) -> None:
    """Refuse a table of messages in which an unknown column may be the conversation id."""
    known = _PER_MESSAGE | set(map(plain_name, (*options.facts_column, *options.ignore_column)))
    is_chat = options.gap or any(plain_name(name) in fields.CHAT_APP_TIME for name in header)
    others = [n for n in header if n not in columns.values() and plain_name(n) not in known]
    is_settled = "conversation" in columns or options.conversation_column or is_chat
    if "text" in columns and others and not is_settled:
        raise DataError(
            f"{where}: no column is recognised as the conversation id; the unused ones are "
            f"{_listed(others)}. Name it with --conversation-column, or give "
            f"--conversation-column {NO_COLUMN} if each file is one conversation."
        )


def no_columns(header: Sequence[str], options: PrepareOptions) -> str:
    """Why `find_columns` found none, and what to do."""
    present = {plain_name(name) for name in header} | {NO_COLUMN}
    for role in NAMES:
        if (name := getattr(options, f"{role}_column")) and plain_name(name) not in present:
            return f"--{role}-column {name} is not among its columns: {_listed(header)}"
    return (
        f"its fields ({_listed(header)}) are not recognised. It needs a list of messages, or "
        "columns headed conversation, speaker and text, or context and response; other names are "
        "given with --conversation-column, --speaker-column and --text-column, or with "
        "--context-column and --response-column"
    )


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name.strip()[:40]) for name in names[:12]) + ", ..." * (len(names) > 12)
