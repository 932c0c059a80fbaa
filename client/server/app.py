"""The routes, the key, the metrics, and the errors that callers get."""

import asyncio
import json
import os
import secrets
import time
from collections.abc import Mapping, Sequence
from typing import Any

import prometheus_client as prometheus
from fastapi import APIRouter, Depends, FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect

from client.facts import NO_FACTS
from client.server.batching import Batcher, Pending
from client.server.feedback import FeedbackFile, read_feedback
from client.server.jobs import MAX_BODY_BYTES, MAX_UPLOAD_SECONDS, Answer, ApiError, internal_error
from client.server.request import read_request
from client.server.response import completion, events
from data_prep.feedback import OUTCOMES, outcome
from pcvae.terminal import log

_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    # OpenAI's clients would send the request again, and it may be what killed the replicas.
    **dict.fromkeys((500, 503), {"x-should-retry": "false"}),  # noqa: RUF024
}
_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_SIZES = (1, 2, 4, 8, 16, 32, 64)


class Metrics:
    """What `/metrics` reports."""

    def __init__(self, batcher: Batcher) -> None:
        self.registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        self.requests = prometheus.Counter(
            "pcvae_requests", "Completions and errors, by status.", ["status"], registry=registry
        )
        self.seconds = prometheus.Histogram(
            "pcvae_request_seconds", "Time to a completion.", buckets=_SECONDS, registry=registry
        )
        sizes = prometheus.Histogram(
            "pcvae_batch_size", "Requests decoded together.", buckets=_SIZES, registry=registry
        )
        self.feedback = prometheus.Counter(
            "pcvae_feedback", "What became of suggestions.", ["outcome"], registry=registry
        )
        for each in OUTCOMES:
            self.feedback.labels(each)
        queue = prometheus.Gauge("pcvae_queue_length", "Requests waiting.", registry=registry)
        queue.set_function(lambda: len(batcher))
        batcher.on_batch = sizes.observe


def build_app(
    batcher: Batcher,
    name: str,
    uses_facts: bool,
    key: str,
    feedback: FeedbackFile | None = None,
    origins: Sequence[str] = (),
) -> FastAPI:
    """`name` is the model's. An empty `key` lets anyone in, but a web page only from `origins`."""
    metrics = Metrics(batcher)
    model = {"id": name, "object": "model", "created": int(time.time()), "owned_by": "pcvae"}

    async def check_key(request: Request) -> None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        is_right = secrets.compare_digest(given.strip().encode("latin-1"), os.fsencode(key))
        if not (is_right and scheme.lower() == "bearer"):
            message = "The API key is missing or wrong. Send it as `Authorization: Bearer KEY`."
            raise ApiError(401, message, code="invalid_api_key")

    async def refuse(request: Request, error: Exception) -> Response:
        found = _api_error(error)
        if found.trace:
            log.print(f"A request failed:\n{found.trace}")
        metrics.requests.labels(found.status).inc()
        headers = getattr(error, "headers", None) or _HEADERS.get(found.status)
        return _json(found.body(), found.status, headers)

    app = FastAPI(openapi_url=None, exception_handlers={ApiError: refuse, HTTPException: refuse})
    guarded = APIRouter(dependencies=[Depends(check_key)] if key else [])

    @guarded.post("/v1/chat/completions")
    async def chat(request: Request) -> Response:
        started = time.perf_counter()
        try:
            asked = await asyncio.to_thread(read_request, await _body(request))
            if asked.facts and not uses_facts:
                raise ApiError(400, f"{NO_FACTS} Leave them out.", "facts", "unsupported_parameter")
            job = await asyncio.to_thread(asked.job)
            answer = await _unless_hung_up(request, batcher.submit(job))
        except Exception as error:  # uvicorn would log its words, which may quote the conversation
            return await refuse(request, error)
        metrics.requests.labels(200).inc()
        metrics.seconds.observe(time.perf_counter() - started)
        if not asked.stream:
            return _json(completion(answer, name))
        stream = events(answer, name, bool(asked.stream_options.include_usage))
        return Response(stream, media_type="text/event-stream")

    @guarded.post("/v1/feedback")
    async def take_feedback(request: Request) -> Response:
        try:
            if feedback is None:
                raise ApiError(404, "This server keeps no feedback. Start it with --feedback FILE.")
            # A browser sends a plain POST from any page, without asking first.
            if (origin := request.headers.get("origin")) and not {origin, "*"} & set(origins):
                raise ApiError(403, "Feedback from a web page needs --allow-origin.")
            record = await asyncio.to_thread(read_feedback, await _body(request))
            await asyncio.to_thread(feedback.add, record)
        except Exception as error:
            return await refuse(request, error)
        metrics.feedback.labels(result := outcome(record["offered"], record["sent"])).inc()
        return _json({"object": "feedback", "outcome": result})

    @guarded.get("/v1/models")
    async def models() -> Response:
        return _json({"object": "list", "data": [model]})

    @guarded.get("/v1/models/{wanted:path}")
    async def one_model(wanted: str) -> Response:
        if wanted != name:
            raise ApiError(404, f"The only model here is {name!r}.", "model", "model_not_found")
        return _json(model)

    @guarded.get("/metrics")
    async def report() -> Response:
        text = prometheus.generate_latest(metrics.registry)
        return Response(text, media_type="text/plain; version=0.0.4")

    @app.api_route("/health", methods=["GET", "HEAD"])
    async def health() -> Response:
        return _json({"status": "ok"})

    app.include_router(guarded)
    if origins:
        app.add_middleware(
            CORSMiddleware, allow_origins=origins, allow_methods=["*"], allow_headers=["*"]
        )
    return app


async def _body(request: Request) -> bytes:
    """A body sent in chunks declares no length, so it is measured as it comes."""
    body, size = bytearray(), int(request.headers.get("content-length", 0))
    try:
        async with asyncio.timeout(MAX_UPLOAD_SECONDS):
            chunks = request.stream()
            while size <= MAX_BODY_BYTES:
                if (chunk := await anext(chunks, None)) is None:
                    return bytes(body)
                body += chunk
                size = len(body)
    except TimeoutError:
        raise ApiError(408, f"The body took over {MAX_UPLOAD_SECONDS} s to arrive.") from None
    message = f"The body is over {MAX_BODY_BYTES:,} bytes. Send fewer turns or facts."
    raise ApiError(413, message, code="request_too_large")


async def _unless_hung_up(request: Request, pending: Pending) -> Answer:
    # After the body, all that can be received is the end of the connection.
    hang_up: asyncio.Future[Any] = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([pending, hang_up], return_when=asyncio.FIRST_COMPLETED)
    finally:
        hang_up.cancel()
        pending.cancel()
    if pending.cancelled():
        raise ClientDisconnect
    if isinstance(answer := pending.result(), ApiError):
        raise answer
    return answer


def _api_error(error: Exception) -> ApiError:
    match error:
        case ApiError():
            return error
        case ClientDisconnect():
            return ApiError(499, "The caller hung up.")  # nginx's status, which only metrics see
        case HTTPException():
            message = f"{error.detail}. Replies come from POST /v1/chat/completions."
            return ApiError(error.status_code, message)
    return internal_error(error)


def _json(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Escaped to ASCII, since an error may name a key that is not valid Unicode."""
    return Response(json.dumps(value), status, headers, "application/json")
