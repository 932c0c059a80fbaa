"""Every action, declared once: from here it reaches its key, the palette and the help."""

from dataclasses import dataclass

from client.errors import ChatError
from pcvae.errors import unknown


@dataclass(frozen=True)
class Command:
    name: str  # Actions.do_<name> carries it out
    meaning: str
    arguments: str = ""  # in square brackets if they may be left out
    key: str = ""
    footer: str = ""

    @property
    def usage(self) -> str:
        return f"/{self.name} {self.arguments}".strip()

    @property
    def needs_arguments(self) -> bool:
        return bool(self.arguments) and not self.arguments.startswith("[")


PICK_KEYS = ("f5", "f6", "f7")  # for the first replies in the side panel

COMMANDS = {
    command.name: command
    for command in (
        Command("help", "List the keys and commands", key="f1", footer="Help"),
        Command("regenerate", "Draw another reply", key="ctrl+r", footer="Regenerate"),
        Command("undo", "Take back your last message", key="ctrl+t"),
        Command("cancel", "Stop waiting for a reply", key="escape"),
        Command("copy", "Copy the last reply", key="ctrl+y"),
        Command("facts", "Give facts, or edit the latest", "[TEXT|JSON]", "ctrl+f", "Facts"),
        Command("pick", "Use a reply from the side panel", "NUMBER"),
        Command("edit", "Edit this reply, or write your own", "[TEXT]", "f9"),
        Command("agent", "Take the agent's side, or leave it"),
        Command("as", "Answer as one of the model's plans", "[PLAN]", "f4"),
        Command("macros", "Search the macros, and answer with one", "[NAME]", "f8"),
        Command("reword", "Change this reply's wording for good", "[TEXT]"),
        Command("ban", "Never show this reply, or a phrase", "[PHRASE]"),
        Command("code", "Explore codebook A, or switch to A17", "[A|A17]"),
        Command("pin", "Hold a codeword in every reply", "A|A17"),
        Command("unpin", "Release one codeword, or all", "[A]"),
        Command("set", "Change decoding settings", "[KEY=VALUE]", "f2", "Settings"),
        Command("seed", "Change the seed", "NUMBER"),
        Command("reset", "Restore the run's own settings"),
        Command("panel", "Hide or show the side panel", key="f3"),
        Command("new", "Start a chat", key="ctrl+n", footer="New"),
        Command("chats", "Open, rename or delete saved chats", key="ctrl+o", footer="Chats"),
        Command("rename", "Give this chat a title", "TITLE"),
        Command("delete", "Delete this chat"),
        Command("export", "Write this chat as .md or .jsonl", "[FILE]", "ctrl+s"),
        Command("load", "Load the run's best, or another run", "[RUN]", "ctrl+l"),
        Command("theme", "Change the colours", "[light|dark]"),
        Command("palette", "Search the commands", key="ctrl+p"),
        Command("quit", "Leave; the chat is saved", key="ctrl+q", footer="Quit"),
    )
}


def is_command(text: str) -> bool:
    """A message that begins with a slash is typed with two."""
    return text.startswith("/") and not text.startswith("//")


def as_typed(message: str) -> str:
    return "/" + message if message.startswith("/") else message


def parse_command(line: str) -> tuple[Command, str]:
    name, *rest = line.split(maxsplit=1)
    command, arguments = COMMANDS.get(name[1:].lower()), "".join(rest).strip()
    if command is None:
        advice = unknown("command", name[:40], (f"/{known}" for known in COMMANDS))
        raise ChatError(f"{advice} To send this as a message, begin with //.")
    if (arguments and not command.arguments) or (command.needs_arguments and not arguments):
        raise ChatError(f"Write it as {command.usage}")
    return command, arguments


def completions(draft: str) -> list[Command]:
    """The commands that a draft may become."""
    if not is_command(draft):
        return []
    name, space, _ = draft[1:].lower().partition(" ")
    return [c for c in COMMANDS.values() if (c.name == name if space else c.name.startswith(name))]
