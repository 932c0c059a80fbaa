"""An answer as OpenAI's chat completion, whole or as server-sent events."""

import json
import time
import uuid
from collections.abc import Iterator
from typing import Any

from client.server.jobs import Answer, Choice


def completion(answer: Answer, model: str) -> dict[str, Any]:
    choices = [
        _choice(index, each)
        | {
            "message": {"role": "assistant", "content": each.reply.text, "refusal": None},
            "finish_reason": each.finish_reason,
        }
        for index, each in enumerate(answer.choices)
    ]
    return _heading("chat.completion", model) | {"choices": choices, "usage": _usage(answer)}


def events(answer: Answer, model: str, include_usage: bool) -> str:
    """A reply is whole before it is chosen, so all of its text comes in one chunk."""
    heading = _heading("chat.completion.chunk", model) | ({"usage": None} if include_usage else {})
    chunks = [heading | {"choices": [delta]} for delta in _deltas(answer)]
    if include_usage:
        chunks.append(heading | {"choices": [], "usage": _usage(answer)})
    return "".join(f"data: {data}\n\n" for data in [*map(json.dumps, chunks), "[DONE]"])


def _deltas(answer: Answer) -> Iterator[dict[str, Any]]:
    for index, each in enumerate(answer.choices):
        choice = _choice(index, each) | {"finish_reason": None}
        yield choice | {"delta": {"role": "assistant", "content": ""}}
        yield choice | {"delta": {"content": each.reply.text}}
        yield choice | {"delta": {}, "finish_reason": each.finish_reason}


def _heading(kind: str, model: str) -> dict[str, Any]:
    identity = f"chatcmpl-{uuid.uuid4().hex}"
    return {"id": identity, "object": kind, "created": int(time.time()), "model": model}


def _choice(index: int, choice: Choice) -> dict[str, Any]:
    own = ("plan", "macro", "probability", "unsupported", "confidence", "abstained", "reasons")
    return {"index": index, "logprobs": None} | {key: getattr(choice.reply, key) for key in own}


def _usage(answer: Answer) -> dict[str, int]:
    read, written = answer.prompt_tokens, sum(each.reply.tokens for each in answer.choices)
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
