"""What passes between the server and the model, which may be in another process."""

from typing import Literal, NamedTuple

from data_prep.context import Context


class Options(NamedTuple):
    """Jobs with equal options can be decoded together. None leaves the model's own setting."""

    n: int
    plan: str | None
    temperature: float | None
    top_p: float | None
    max_tokens: int | None


class Job(NamedTuple):
    context: Context
    seed: int
    stop: list[str]
    options: Options


class Choice(NamedTuple):
    text: str
    tokens: int
    finish_reason: Literal["stop", "length"]
    plan: str | None
    probability: float | None
    unsupported: list[str]
    confidence: float | None
    abstained: bool
    reasons: list[str]


class Answer(NamedTuple):
    choices: list[Choice]
    prompt_tokens: int
