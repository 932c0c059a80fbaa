"""Counts that each worker keeps for its dialogues, and that add up to the report."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple


class Reason(NamedTuple):
    unit: str  # what is counted
    words: str


REASONS = {
    "bad_record": Reason("records", "broken records"),
    "dialogue_without_reply": Reason("dialogues", "dialogues with no reply to learn"),
    "system_prompt": Reason("messages", "system prompts"),
    "tool_message": Reason("messages", "tool calls and results"),
    "heading": Reason("messages", "lines above a transcript's first speaker"),
    "private_note": Reason("messages", "private notes"),
    "draft": Reason("messages", "drafts that were never sent"),
    "notice": Reason("messages", "notices and deleted messages"),
    "media": Reason("messages", "pictures, files and their placeholders"),
    "abandoned_branch": Reason("messages", "messages that were regenerated or edited away"),
    "reasoning": Reason("blocks", "blocks of reasoning"),
    "empty_message": Reason("messages", "empty messages"),
    "personal_details": Reason("messages", "turns with personal details"),
    "offensive_word": Reason("messages", "turns with slurs"),
    "message_without_reply": Reason("messages", "messages of dialogues with no reply to learn"),
    "beside_dropped_turn": Reason("examples", "replies that are, or follow, a dropped turn"),
    "rejected_reply": Reason("examples", "replies that were rejected or thumbed down"),
    "zero_weight": Reason("examples", 'replies marked "weight": 0, or false for "train" or "loss"'),
    "unreviewed": Reason("examples", "a model's replies that nobody reviewed (--learn-unreviewed)"),
    "not_sent": Reason("examples", "suggestions that nobody sent"),
    "in_prompt": Reason("examples", "replies that are part of a prompt"),
    "in_another_branch": Reason("examples", "replies that are learnt in another branch"),
    "long_reply": Reason("examples", "replies longer than --max-reply-words"),
    "also_in_training": Reason("examples", "held-out examples that also occur in training"),
}


@dataclass
class Tally:
    read: Counter[str] = field(default_factory=Counter)  # dialogues, messages, examples
    dropped: Counter[str] = field(default_factory=Counter)  # by reason
    speakers: Counter[str] = field(default_factory=Counter)  # messages
    sides_named: Counter[str] = field(default_factory=Counter)  # messages by their speaker's side
    learnt: Counter[str] = field(default_factory=Counter)  # replies by speaker
    sides: Counter[str] = field(default_factory=Counter)  # dialogues learnt as all or assistant
    personal: Counter[str] = field(default_factory=Counter)  # details by kind
    dialogues: Counter[str] = field(default_factory=Counter)  # stored, by split
    examples: Counter[str] = field(default_factory=Counter)  # by split
    turn_lengths: Counter[int] = field(default_factory=Counter)
    reply_lengths: Counter[int] = field(default_factory=Counter)
    turns: Counter[str] = field(default_factory=Counter)  # messages kept, unspaced, garbled
    facts: Counter[str] = field(default_factory=Counter)  # given; dialogues, examples with any
    labels: Counter[str] = field(default_factory=Counter)  # replies by the name of the label
    signs: Counter[str] = field(default_factory=Counter)  # turns that look misread, by sign
    suspects: Counter[tuple[str, str]] = field(default_factory=Counter)  # a sign, and such a turn
    bots: Counter[str] = field(default_factory=Counter)  # messages by speakers marked as bots
    feedback: Counter[str] = field(default_factory=Counter)  # by outcome
    # The training split's alone:
    words: Counter[str] = field(default_factory=Counter)
    written: Counter[str] = field(default_factory=Counter)  # words in their mid-sentence case
    acts: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Tally") -> None:
        for name, counts in vars(other).items():
            getattr(self, name).update(counts)
