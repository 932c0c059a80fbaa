"""`pcvae evaluate`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from client.commands.options import DecodingOption, LastFlag
from pcvae.terminal import JsonFlag, log, out, print_json, printable

if TYPE_CHECKING:
    from pcvae.evaluation.score_table import Row

_SYSTEM_WIDTH = 16


def evaluate(
    runs: Annotated[
        list[str],
        typer.Argument(
            metavar="RUN...", help="A run, a search or an export; or several to compare."
        ),
    ],
    data: Annotated[
        str | None, typer.Option(metavar="DIR", help="Prepared data; by default the run's own.")
    ] = None,
    split: Annotated[str, typer.Option(help="train, validation or test.")] = "test",
    limit: Annotated[
        int | None, typer.Option(min=1, help="Score a fixed sample of this many contexts.")
    ] = None,
    full: Annotated[
        bool,
        typer.Option(
            "--full",
            help="Add embedding scores, precision, recall, self-chat and more.",
        ),
    ] = False,
    word_vectors: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="For the embedding scores; --full derives its own."),
    ] = None,
    samples: Annotated[int, typer.Option(help="Replies a context for precision and recall.")] = 10,
    probe_limit: Annotated[
        int, typer.Option(help="Contexts for precision, recall and self-chat.")
    ] = 200,
    seed: Annotated[int, typer.Option(help="Seeds the generated replies.")] = 0,
    assignments: DecodingOption = None,
    last: LastFlag = False,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Generate replies to a split's contexts, and score them beside the baselines."""
    from pcvae.evaluation.protocol import Protocol
    from pcvae.evaluation.runs import open_runs
    from pcvae.settings.resolve import checked, parse_assignments

    changes = parse_assignments(assignments or [])
    sample = {"split": split, "limit": limit, "seed": seed, "probe_limit": probe_limit}
    metrics = {"full": full, "word_vectors": word_vectors, "samples": samples}
    protocol = checked(Protocol, sample | metrics)
    checkpoints, prepared = open_runs(runs, data, last, changes)

    with log.status("Generating and scoring"):
        from pcvae.evaluation.comparison import compare
        from pcvae.responder import Responder

        responders = [Responder(checkpoint, device) for checkpoint in checkpoints.values()]
        results = compare(responders, prepared, protocol, changes)
    results = [{"run": name, **scores} for name, scores in zip(checkpoints, results, strict=True)]
    if as_json:
        print_json(results if len(results) > 1 else results[0])
    else:
        _print_table(results)


def _print_table(results: Sequence[dict[str, Any]]) -> None:
    from pcvae.evaluation.notes import notes
    from pcvae.evaluation.score_table import DECODINGS, Row, baseline_rows, scored

    models = [Row(scores["run"], [scores]) for scores in results]
    rows = [row for model in models for row in (model, *map(model.under, DECODINGS)) if row.seeds]
    rows += (baselines := baseline_rows(results[0]["baselines"]))
    keys = scored(rows)
    for scores in results:
        out.print(printable("{run}: {model} at step {step:,}, {split} split".format(**scores)))
    of_texts = scored(baselines)
    _print_across(rows, of_texts)
    _print_across(models, [key for key in keys if key not in of_texts])
    out.print()
    for note in notes(rows, keys):
        out.print(printable(note), style="dim")


def _print_across(rows: Sequence["Row"], keys: Sequence[str]) -> None:
    """Systems go across, as many as fit, because there are fewer of them than scores."""
    from pcvae.evaluation.score_table import COLUMNS, score_table

    margin = max(len(COLUMNS[key].heading) for key in keys)
    across = max(1, (out.width - margin) // _SYSTEM_WIDTH)
    for start in range(0, len(rows), across):
        out.print()
        out.print(score_table(rows[start : start + across], keys).transposed(), soft_wrap=False)
