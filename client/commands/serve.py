"""`pcvae serve`."""

import os
import re
from contextlib import ExitStack
from importlib.util import find_spec
from typing import Annotated

from client.commands.options import DecodingOption, MacrosOption, RunArgument
from client.errors import ServeError
from client.facts import NO_FACTS
from client.server.jobs import MAX_QUEUE
from pcvae.terminal import log, option


def serve(
    run: RunArgument,
    host: Annotated[str, option("ADDRESS", "Any but loopback needs PCVAE_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, option("N", "0 takes a free one.", min=0, max=65535)] = 8000,
    replicas: Annotated[
        int, option("N", "Copies of the model on Ray Serve; 0 for one in this process.", min=0)
    ] = 0,
    max_queue: Annotated[int, option("N", "Requests that may wait.", min=1)] = MAX_QUEUE,
    device: Annotated[str, option("NAME", "cpu or cuda.")] = "cpu",
    feedback: Annotated[
        str | None, option("FILE", "Take POST /v1/feedback, and keep it here.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, option("ORIGIN...", "Web pages that may call, such as https://a.example.")
    ] = None,
    macros: MacrosOption = None,
    assignments: DecodingOption = None,
) -> None:
    """Serve a model over HTTP, as OpenAI's chat completions."""
    if not all(map(find_spec, ("fastapi", "prometheus_client", "uvicorn"))):
        raise ServeError("Serving needs FastAPI and uvicorn: pip install 'pcvae[serve]'.")
    if replicas and not find_spec("ray"):
        raise ServeError("--replicas needs Ray Serve: pip install 'pcvae[cluster]'.")

    from client.server import listener
    from client.server.app import build_app
    from client.server.batching import Batcher, Model
    from client.server.feedback import FeedbackFile
    from data_prep.storage import Location
    from pcvae.recipes.resolve import changed, parse_assignments
    from pcvae.runs.find import find_checkpoint
    from pcvae.runs.macros import macro_source

    checkpoint, name = find_checkpoint(run), Location(run).name
    decoding = changed(checkpoint.settings.decoding(), parse_assignments(assignments or []))
    source, origins = macro_source(checkpoint, macros), list(map(_origin, allow_origin or ()))
    # Taken out, since Ray would copy it to the cluster with the other PCVAE_ variables.
    key = os.environ.pop(listener.KEY_VARIABLE, "").strip()
    with listener.listen(host, port, bool(key)) as socket, ExitStack() as stack:
        if "*" in origins and not key:
            raise ServeError(f"Any web page could call the model. Set {listener.KEY_VARIABLE}.")
        file = None if feedback is None else FeedbackFile(feedback)
        model: Model
        if replicas:
            from client.server.replicas import deployed

            port = socket.getsockname()[1]
            copies = deployed(checkpoint, decoding, device, replicas, port, source)
            model = stack.enter_context(copies)
        else:
            from client.server.model import ServedModel

            model = ServedModel(checkpoint, decoding, device, source)
        if not (uses_facts := checkpoint.settings.fact_tokens > 0):
            log.print(NO_FACTS)
        batcher = Batcher(model, max_queue, replicas or 1)
        listener.run(build_app(batcher, name, uses_facts, key, file, origins), socket, name)


def _origin(given: str) -> str:
    """As a browser sends it."""
    if not re.fullmatch(r"\*|[a-z][\w+.-]*://[^/\s*,]+", origin := given.lower().rstrip("/")):
        raise ServeError(f"{given!r} is no origin. Write it as https://desk.example, with no path.")
    return re.sub(r"^(https://.*):443$|^(http://.*):80$", r"\1\2", origin)
