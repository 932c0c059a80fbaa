"""`pcvae evaluate`."""

from typing import Annotated

import typer

from client.commands.options import DecodingOption, LastFlag, RunArgument
from client.commands.score import print_scores
from pcvae.terminal import JsonFlag, log, print_json


def evaluate(
    run: RunArgument,
    data: Annotated[
        str | None, typer.Option(metavar="DIR", help="Prepared data; by default the run's own.")
    ] = None,
    split: Annotated[str, typer.Option(help="train, validation or test.")] = "test",
    limit: Annotated[
        int | None, typer.Option(min=1, help="Score a fixed sample of this many contexts.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Seeds the generated replies.")] = 0,
    assignments: DecodingOption = None,
    last: LastFlag = False,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Generate replies to a split's contexts, and score them."""
    from data_prep.dataset import PreparedData
    from data_prep.errors import DataError
    from pcvae.runs.find import find_checkpoint
    from pcvae.settings.resolve import parse_assignments

    checkpoint = find_checkpoint(run, last)
    changes = parse_assignments(assignments or [])
    prepared = PreparedData(data or checkpoint.data["location"])
    if data is None and prepared.fingerprint != checkpoint.data["fingerprint"]:
        raise DataError(
            f"{prepared.location} has changed since this model was trained. "
            "Name it with --data to score on it all the same."
        )
    prepared.split(split)

    from pcvae.evaluation import evaluate as evaluate_model
    from pcvae.responder import Responder

    with log.status("Generating and scoring"):
        responder = Responder(checkpoint, device)
        scores = evaluate_model(responder, prepared, split, limit, seed, changes)
    (print_json if as_json else print_scores)(scores)
