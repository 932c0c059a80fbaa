"""A context as chat messages. Where it can, a dialogue's later prompt begins with its earlier."""

from collections.abc import Sequence

from data_prep.context import Context, Facts
from data_prep.dataset import PreparedData
from pcvae.backbones.causal_lm.template import ChatTokenizer, Message, tidy
from pcvae.inputs.examples import Examples
from pcvae.inputs.packing import Ids
from pcvae.settings.fields import Settings

_LONG_TOKEN = 32  # characters; a pasted page is not tokenised whole


class PromptWriter:
    """`room` is the most tokens that the model can read before a reply."""

    def __init__(self, tokenizer: ChatTokenizer, settings: Settings, room: int) -> None:
        self.tokenizer, self.settings, self.room = tokenizer, settings, room

    def ids(self, context: Context) -> Ids:
        settings = self.settings
        turns, facts = settings.context_tokens or self.room, settings.fact_tokens
        while len(ids := self.tokenizer.prompt(self.messages(context, turns, facts))) > self.room:
            if turns == 1:
                return ids[-self.room :]
            turns, facts = max(1, turns * 3 // 4), facts * 3 // 4
        return ids

    def messages(self, context: Context, turn_tokens: int, fact_tokens: int) -> list[Message]:
        """Facts join the user's turn beside them, since many templates have no other role."""
        turns = self._turns(context.turns, turn_tokens)
        if len(turns) % 2 == 0:
            turns.insert(0, "")  # templates want the user first
        dropped = len(context.turns) - len(turns)
        before: list[list[str]] = [[] for _ in turns]
        after: list[list[str]] = [[] for _ in turns]
        for position, text in self._facts(context.facts, fact_tokens):
            place = min(max(0, position - dropped), len(turns))
            (after[place - 1] if place % 2 else before[place]).append(text)
        contents = (
            "\n".join(filter(None, [*a, t, *b]))
            for a, t, b in zip(before, turns, after, strict=True)
        )
        return [
            {"role": ("user", "assistant")[i % 2], "content": c} for i, c in enumerate(contents)
        ]

    def _turns(self, turns: Sequence[str], budget: int) -> list[str]:
        """The latest. A full window drops to half, so that the next prompts share its start."""
        most, kept, size = min(self.settings.turn_tokens, budget), [], 0
        for turn in turns[-self.settings.context_turns :]:
            kept.append(self.tokenizer.cut(tidy(turn[-most * _LONG_TOKEN :]), most, keep_end=True))
            size += kept[-1][1]
            if size > budget:
                while size > budget // 2 and len(kept) > 1:
                    size -= kept.pop(0)[1]
        return [text for text, _ in kept]

    def _facts(self, facts: Sequence[Facts], budget: int) -> list[tuple[int, str]]:
        """The latest come first, but up to half is kept for those of the whole conversation."""
        lasting = [n for n, each in enumerate(facts) if each.position == 0][::-1]
        later = [n for n, each in enumerate(facts) if each.position > 0][::-1]
        kept, reserved = {}, budget // 2 if later else 0
        for number in (*lasting, *later):
            if (most := budget - reserved * (number in lasting)) > 0:
                text = written(facts[number])[: most * _LONG_TOKEN]
                kept[number], size = self.tokenizer.cut(text, most)
                budget -= size
        return [(facts[number].position, kept[number]) for number in sorted(kept)]


def written(facts: Facts) -> str:
    """A row to a line. After the first, a row leaves out the fields that all of them share."""
    rows = facts.rows()
    shared = set.intersection(*map(set, rows)) if rows else set()
    rows = [*rows[:1], *([field for field in row if field not in shared] for row in rows[1:])]
    lines = (tidy("; ".join(": ".join(filter(None, field)) for field in row)) for row in rows)
    if isinstance(facts.value, list):
        return "\n".join([f"Facts ({len(facts.value)} found):", *filter(None, lines)])
    return "Facts: " + "\n".join(filter(None, lines))


class ChatExamples(Examples):
    def __init__(self, data: PreparedData, split: str, writer: PromptWriter) -> None:
        super().__init__(data, split, writer.tokenizer, writer.settings)
        self.writer = writer

    def context(self, example: int) -> Ids:
        return self.writer.ids(self.split.context(example))
