"""Counts that each worker keeps for its dialogues, and that add up to the report."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Tally:
    read: Counter[str] = field(default_factory=Counter)  # dialogues, messages, examples
    dropped: Counter[str] = field(default_factory=Counter)  # by reason
    speakers: Counter[str] = field(default_factory=Counter)  # messages
    learnt: Counter[str] = field(default_factory=Counter)  # replies by speaker
    sides: Counter[str] = field(default_factory=Counter)  # dialogues learnt as all or assistant
    personal: Counter[str] = field(default_factory=Counter)  # details by kind
    dialogues: Counter[str] = field(default_factory=Counter)  # stored, by split
    examples: Counter[str] = field(default_factory=Counter)  # by split
    turn_lengths: Counter[int] = field(default_factory=Counter)
    reply_lengths: Counter[int] = field(default_factory=Counter)
    turns: Counter[str] = field(default_factory=Counter)  # messages kept, unspaced, garbled
    # The training split's alone:
    words: Counter[str] = field(default_factory=Counter)
    written: Counter[str] = field(default_factory=Counter)  # words in their mid-sentence case
    acts: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Tally") -> None:
        for name, counts in vars(other).items():
            getattr(self, name).update(counts)
