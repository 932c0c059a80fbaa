"""The body of a chat completion request, checked and read into a job."""

import difflib
import json
import secrets
from typing import Annotated, Any, Literal, NoReturn, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from client.server.jobs import MAX_CHOICES, MAX_MESSAGES, MAX_STOPS, ApiError, Job, Options
from data_prep.context import Context
from data_prep.dialogue import Number
from pcvae.errors import ConversationError
from pcvae.text.conversation import Conversation, read_context

# Options that would change the answer and cannot be honoured, with the values that ask for nothing.
_UNSUPPORTED: dict[str, list[Any]] = {
    "audio": [],
    "frequency_penalty": [0],
    "function_call": ["none", "auto"],
    "logit_bias": [{}],
    "logprobs": [False],
    "modalities": [["text"], []],
    "moderation": [],
    "presence_penalty": [0],
    "response_format": [{"type": "text"}],
    "tool_choice": ["none", "auto"],
    "top_logprobs": [0],
    "web_search_options": [],
}

M = TypeVar("M", bound=BaseModel)


class Part(BaseModel):
    type: Literal["text", "refusal"]
    text: str = ""


def _as_parts(content: Any) -> Any:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _as_list(stop: Any) -> Any:
    return [stop] if isinstance(stop, str) else stop


class Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Annotated[list[Part] | None, BeforeValidator(_as_parts)] = None

    @property
    def text(self) -> str:
        return " ".join(part.text.strip() for part in self.content or () if part.text)


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    """Other keys, such as `model`, `user` and `metadata`, have no bearing on the reply."""

    messages: list[Message] = Field(min_length=1, max_length=MAX_MESSAGES)
    n: int = Field(1, ge=1, le=MAX_CHOICES)
    seed: int | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    stop: Annotated[list[str], BeforeValidator(_as_list)] = Field([], max_length=MAX_STOPS)
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    facts: Any = None
    plan: str | None = None

    def job(self) -> Job:
        temperature = 0.0 if self.top_p == 0 else self.temperature
        top_p = None if temperature == 0 else self.top_p
        longest = min(filter(None, [self.max_tokens, self.max_completion_tokens]), default=None)
        # As in Python, suggestions are the same each time, unless sampling is asked for.
        is_fixed = temperature == 0 or (self.n > 1 and temperature is None and top_p in (None, 1))
        drawn = 0 if is_fixed else secrets.randbits(63)
        return Job(
            read_messages(self.messages, self.facts),
            drawn if self.seed is None else self.seed,
            list(filter(None, self.stop)),
            Options(self.n, self.plan, temperature, top_p, longest),
        )


def read_messages(messages: list[Message], facts: Any) -> Context:
    context = _read("messages", [{"role": each.role, "content": each.text} for each in messages])
    return context if facts is None else _read("facts", context, facts)


def _read(param: str, conversation: Conversation, facts: Any = None) -> Context:
    try:
        context = read_context(conversation, facts)
        json.dumps(context, ensure_ascii=False).encode()  # a tokeniser may fail on a surrogate
    except ConversationError as error:
        raise ApiError(400, str(error), param) from None
    except UnicodeEncodeError:
        message = "A text holds half of a surrogate pair. Send whole characters."
        raise ApiError(400, message, param) from None
    return context


def read_request(body: bytes) -> ChatRequest:
    given = {name: value for name, value in parsed_body(body).items() if value is not None}
    _refuse_unsupported(given)
    return validated(ChatRequest, given)


def parsed_body(body: bytes) -> dict[str, Any]:
    try:
        given = json.loads(body, parse_constant=_no_constant)
        if not isinstance(given, dict):
            raise ValueError("it is not an object")
        if "facts" in given:  # a price of 12.50 keeps its spelling
            given["facts"] = json.loads(body, parse_float=Number)["facts"]
    except (ValueError, RecursionError) as error:
        raise ApiError(400, f"The body is not valid JSON: {error}.", code="invalid_json") from None
    return given


def validated(kind: type[M], given: dict[str, Any]) -> M:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        param = "".join(f"[{at}]" if isinstance(at, int) else f".{at}" for at in problem["loc"])[1:]
        raise ApiError(400, f"{param}: {problem['msg']}.", param, "invalid_value") from None


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")


def _refuse_unsupported(given: dict[str, Any]) -> None:
    for name, harmless in _UNSUPPORTED.items():
        if name in given and given[name] not in harmless:
            cure = f", or send {json.dumps(harmless[0])}" if harmless else ""
            message = f"This model cannot honour `{name}`. Leave it out{cure}."
            raise ApiError(400, message, name, "unsupported_parameter")
    # No client's library checks the spelling of these two, and without them a reply is wrong.
    for name in {"facts", "plan"} - given.keys():
        if misspelt := difflib.get_close_matches(name, list(given)[:100], n=1, cutoff=0.75):
            message = f"There is no option `{misspelt[0]}`. Did you mean `{name}`?"
            raise ApiError(400, message, misspelt[0], "unknown_parameter")
