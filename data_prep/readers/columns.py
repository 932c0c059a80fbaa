"""Which column of a table holds what."""

from collections.abc import Sequence

from data_prep.errors import DataError
from data_prep.options import PrepareOptions
from data_prep.readers.messages import SPEAKER_NAMES, TEXT_NAMES, plain_name

_CONVERSATIONS = (
    *("conversation", "conv", "convo", "dialogue", "dialog", "chat"),
    *("thread", "session", "ticket", "case", "call"),
)
_ID_ENDINGS = ("id", "uuid", "number", "no", "ref", "")

# For each role, the names that suggest it, best first.
NAMES = {
    "text": (*TEXT_NAMES, "msg", "line"),
    "speaker": (*SPEAKER_NAMES, "user", "userid"),
    "conversation": (
        *(name + end for end in _ID_ENDINGS for name in _CONVERSATIONS),
        *("interactionid", "roomid", "id"),
    ),
    "order": (
        *("order", "turn", "turnid", "turnindex", "turnidx", "turnnumber", "turnno"),
        *("messageindex", "messagenumber", "utteranceidx", "position", "sequence", "seq"),
        *("timestamp", "datetime", "createdat", "sentat", "created", "sent", "ts"),
        *("messagetime", "messagedate", "createddate", "createdtime", "sentdate", "senttime"),
        *("timestamputc", "createdatutc", "sentatutc", "createdutc", "datesent", "timesent"),
        *("date", "time", "index"),
    ),
    "context": (
        *("context", "prompt", "question", "query", "instruction", "input"),
        *("usermessage", "userinput", "userquery", "customermessage"),
        *("user", "human", "customer", "source", "message"),
    ),
    "response": (
        *("response", "reply", "answer", "completion", "output"),
        *(who + what for who in ("bot", "agent", "assistant") for what in ("response", "reply")),
        *("assistant", "bot", "agent", "target"),
    ),
}
_MESSAGE_ROLES = ("text", "speaker", "conversation", "order")
_PAIR_ROLES = ("context", "response")
# These describe one message, so they cannot be a conversation id under a name we do not know.
_PER_MESSAGE = frozenset(
    [*NAMES["speaker"], *NAMES["order"], "", "messageid", "toolcalls", "toolcallid", "type"]
)
NO_COLUMN = "none"

Columns = dict[str, str]  # role to column name


def find_columns(header: Sequence[str], options: PrepareOptions) -> Columns | None:
    """The columns of a table of messages or of pairs; None if this is the header of neither."""
    names = {plain_name(name) or name.strip(): name for name in reversed(header) if name.strip()}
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
        if "input" in names and plain_name(pairs["context"]) == "instruction":
            pairs["input"] = names["input"]
        return pairs
    if not is_messages or asked.keys() & set(_PAIR_ROLES):
        return None
    if "order" not in asked and plain_name(messages.get("order", "")) == "date" and "time" in names:
        messages["time"] = names["time"]
    return messages


def check_columns(
    columns: Columns, header: Sequence[str], options: PrepareOptions, where: object
) -> None:
    """Refuse a table that could be read in more than one way."""
    plain = [plain_name(name) or name for name in header]
    for name in columns.values():
        if plain.count(plain_name(name) or name) > 1:
            raise DataError(f"{where}: two columns are called {name!r}. Rename one.")
    others = [n for n in header if n not in columns.values() and plain_name(n) not in _PER_MESSAGE]
    is_settled = "conversation" in columns or options.conversation_column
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
