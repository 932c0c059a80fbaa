"""What passes between the server and the model, which may be in another process: a job, and
then an answer or an error."""

import traceback
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from data_prep.context import Context

if TYPE_CHECKING:
    from pcvae.replies.candidate import Candidate

# What a request may ask for. docs/serving.md states each of these.
MAX_BODY_BYTES = 2**20
MAX_UPLOAD_SECONDS = 30
MAX_HEADER_SECONDS = 10
MAX_FEEDBACK_BYTES = 2**30
MAX_MESSAGES = 1000
MAX_CHOICES = 16
MAX_STOPS = 16
MAX_QUEUE = 256  # the default of --max-queue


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
    reply: "Candidate"  # cut to the caller's limit and stops
    finish_reason: Literal["stop", "length"]


class Answer(NamedTuple):
    choices: list[Choice]
    prompt_tokens: int


@dataclass
class ApiError(Exception):
    """What a caller is told instead of a reply."""

    status: int
    message: str
    param: str | None = None
    code: str | None = None
    trace: str = ""  # for the server's log alone

    def body(self) -> dict[str, Any]:
        """OpenAI's error object."""
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        kind = "rate_limit_error" if self.status == 429 else kind
        details = {"message": self.message, "type": kind, "param": self.param, "code": self.code}
        return {"error": details}


def internal_error(error: Exception) -> ApiError:
    """Its trace leaves out the error's own words, which may quote the conversation."""
    trace = "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
    return ApiError(500, "The server failed on this request. Its log says where.", trace=trace)
