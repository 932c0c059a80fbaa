"""`pcvae evaluate`."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from client.commands.options import DecodingOption, LastFlag, MacrosOption, SplitOption, flag
from client.facts import NO_FACTS, hide_python_warning
from data_prep.storage import Location
from pcvae.terminal import JsonFlag, log, option, out, print_json, printable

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
    data: Annotated[str | None, option("DIR", "Prepared data; by default the run's own.")] = None,
    split: SplitOption = "test",
    limit: Annotated[
        int | None, typer.Option(min=1, help="Score a fixed sample of this many contexts.")
    ] = None,
    full: Annotated[
        bool, flag("--full", "Add embedding scores, precision, recall, self-chat and more.")
    ] = False,
    word_vectors: Annotated[
        str | None, option("FILE", "For the embedding scores; --full derives its own.")
    ] = None,
    by: Annotated[str | None, option("COLUMN", "Also score each value of this label.")] = None,
    replies: Annotated[str | None, option("FILE", "Write the replies here, as JSON lines.")] = None,
    skip: Annotated[
        list[str] | None, option("PART,...", "baselines, control, likelihood, suggestions, plans.")
    ] = None,
    samples: Annotated[int, typer.Option(help="Replies a context for precision and recall.")] = 10,
    probe_limit: Annotated[
        int, typer.Option(help="Contexts for precision, recall, self-chat and pinned plans.")
    ] = 200,
    seed: Annotated[int, typer.Option(help="Seeds the generated replies.")] = 0,
    macros: MacrosOption = None,
    assignments: DecodingOption = None,
    last: LastFlag = False,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Generate replies to a split's contexts, and score them beside the baselines."""
    from pcvae.evaluation.protocol import Protocol, open_runs
    from pcvae.recipes.resolve import checked, parse_assignments
    from pcvae.runs.macros import macro_source

    changes = parse_assignments(assignments or [])
    sample = {"split": split, "limit": limit, "seed": seed, "probe_limit": probe_limit}
    metrics = {"full": full, "word_vectors": word_vectors, "samples": samples}
    parts = {part for names in skip or [] for part in names.replace(",", " ").split()}
    protocol = checked(Protocol, sample | metrics | {"skip": sorted(parts)})
    checkpoints, prepared = open_runs(runs, data, last, changes)
    sources = [(each, macro_source(each, macros)) for each in checkpoints.values()]

    with log.status("Generating and scoring"):
        from pcvae.evaluation.scorer import Comparison
        from pcvae.replies.responder import Responder

        hide_python_warning()
        responders = [Responder(checkpoint, device, source) for checkpoint, source in sources]
        for name, responder in zip(checkpoints, responders, strict=True):
            if prepared.has_facts and not responder.uses_facts:
                log.print(printable(f"{name}: {NO_FACTS}"))
        comparison = Comparison(responders, prepared, protocol, changes)
        results = comparison.scores(by)
    results = [{"run": name, **scores} for name, scores in zip(checkpoints, results, strict=True)]
    if as_json:
        print_json(results if len(results) > 1 else results[0])
    else:
        _print_table(results)
    if replies is not None:  # last, so that a file that cannot be written costs no score
        records = (
            {"run": name, **record}
            for name, scorer in zip(checkpoints, comparison.scorers, strict=True)
            for record in scorer.shown.records()
        )
        Location(replies).write_bytes(b"".join(json.dumps(r).encode() + b"\n" for r in records))


def _print_table(results: Sequence[dict[str, Any]]) -> None:
    from pcvae.evaluation.score_table import DECODINGS, Row, baseline_rows, notes, scored

    models = [Row(scores["run"], [scores]) for scores in results]
    rows = [row for model in models for row in (model, *map(model.under, DECODINGS)) if row.seeds]
    rows += (baselines := baseline_rows(results[0]["baselines"]))
    keys = scored(rows)
    for scores in results:
        out.print(printable("{run}: {model} at step {step:,}, {split} split".format(**scores)))
    _print_shown(results)
    of_texts = scored(baselines or rows)
    _print_across(rows, of_texts)
    _print_across(models, [key for key in keys if key not in of_texts])
    for scores in results:
        _print_groups(scores["run"], scores.get("by", {}))
        _print_groups(scores["run"], scores.get("by_confidence", {}))
    out.print()
    for note in notes(rows, keys):
        out.print(printable(note), style="dim")


def _print_shown(results: Sequence[dict[str, Any]]) -> None:
    out.print()
    for scores in results:
        out.print(printable(f"{scores['run']} answers {scores['answered']:.1%} of the contexts."))
    if any(scores["answered"] < 1 for scores in results):
        out.print("\nWhat is shown:", end="")
        _print_groups("", {s["run"]: s["shown"] for s in results if s["answered"]})
        out.print("\nWith nothing withheld:")


def _print_groups(title: str, groups: Mapping[str, dict[str, Any]]) -> None:
    from pcvae.evaluation.score_table import Row, score_table, scored

    rows = [Row(f"{name} ({scores['replies']:,})", [scores]) for name, scores in groups.items()]
    if rows:
        table = score_table(rows, scored(rows))
        out.print()
        out.print(replace(table, header=[title, *table.header[1:]]), soft_wrap=False)


def _print_across(rows: Sequence["Row"], keys: Sequence[str]) -> None:
    """Systems go across, as many as fit, because there are fewer of them than scores."""
    from pcvae.evaluation.score_table import COLUMNS, score_table

    if not keys:
        return
    margin = max(len(COLUMNS[key].heading) for key in keys)
    across = max(1, (out.width - margin) // _SYSTEM_WIDTH)
    for start in range(0, len(rows), across):
        out.print()
        out.print(score_table(rows[start : start + across], keys).transposed(), soft_wrap=False)
