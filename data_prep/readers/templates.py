"""Text that is already in a chat template, back to messages."""

import re

from data_prep.dialogue import Message
from data_prep.markup import END_OF_TEXT, END_OF_TURN, START_OF_TEXT

_ROLE = "system|developer|user|human|prompter|assistant|model|gpt|tool|ipython"
# Each alternative opens a message, and its one group says whose.
OPENER = re.compile(
    r"<\|im_start\|> ?(\w+)(?:<\|im_sep\|>)?"
    r"|<\|start_header_id\|>(\w+)<\|end_header_id\|>"
    r"|<\|start\|>(?:assistant<\|channel\|>)?(\w+)<\|message\|>"
    r"|<(human|bot)>:"
    r"|<start_of_turn>(\w+)"
    rf"|<[|｜]((?i:{_ROLE}))[|｜]>"
    r"|(\[INST\](?:\s*<<SYS>>)?|<</SYS>>|\[/INST\])"
    rf"|### ?((?i:{_ROLE}|instruction|input|response|question|answer)):"
    r"|(?:\A|(?<=\n\n))(Human|Assistant):"
    r"|(?:\A|(?<=[\s>]))(USER|ASSISTANT):"
)
_ROLES = {
    **dict.fromkeys(["[inst]", "<</sys>>", "instruction", "input", "question"], "user"),
    **dict.fromkeys(["[/inst]", "response", "answer", "final"], "assistant"),
    "[inst]<<sys>>": "system",
}
_MARKER = re.compile(f"{END_OF_TEXT}|{START_OF_TEXT}|{END_OF_TURN}")


def opener_role(opener: re.Match[str]) -> str:
    name = "".join(opener[opener.lastindex or 0].lower().split())
    return _ROLES.get(name, name)


def read_template(text: str) -> list[Message] | None:
    """None unless at least two different roles open a message."""
    openers = list(OPENER.finditer(text))
    if len(set(map(opener_role, openers))) < 2:
        return None
    ends = [opener.start() for opener in openers] + [len(text)]
    messages = [Message("system", text[: ends[0]])]
    messages += [
        Message(opener_role(opener), text[opener.end() : end])
        for opener, end in zip(openers, ends[1:], strict=True)
    ]
    bare = (each._replace(text=_MARKER.sub(" ", each.text).strip()) for each in messages)
    return [
        message._replace(left_out="reasoning") if message.speaker == "analysis" else message
        for message in bare
        if message.text
    ]
