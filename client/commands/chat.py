"""`pcvae chat`."""

import os
import sys
from typing import Annotated

import typer

from client.commands.options import DecodingOption, DeviceOption, MacrosOption, SeedOption, flag
from client.errors import ChatError
from pcvae.terminal import option


def chat(
    run: Annotated[
        str | None,
        typer.Argument(
            metavar="[RUN]", help="A run, a search or an exported model; by default the newest run."
        ),
    ] = None,
    seed: SeedOption = None,
    macros: MacrosOption = None,
    device: DeviceOption = "cpu",
    assignments: DecodingOption = None,
    facts: Annotated[str, option("TEXT", "Facts for the first chat, as a text or JSON.")] = "",
    agent: Annotated[bool, flag("--agent", "Answer customers, with the model's help.")] = False,
) -> None:
    """Chat in the terminal, and see the other replies that each message allows."""
    from client.chat.session import Session
    from pcvae.recipes.resolve import parse_assignments
    from pcvae.runs.find import newest_run

    session = Session(
        run or newest_run(), seed, parse_assignments(assignments or []), macros, device
    )
    session.give_facts(facts)
    session.is_agent = agent
    # Textual draws on standard error.
    if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr)):
        raise ChatError(
            "The chat needs a terminal. In a script or a pipe, use `pcvae reply RUN`, "
            "which answers each line of its input."
        )

    from client.chat.app import ChatApp

    # One thread is enough for a reply, and leaves the rest to the screen and to training.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    app = ChatApp(session)
    app.run()
    raise typer.Exit(app.return_code or 0)
