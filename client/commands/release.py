"""`pcvae compare` and `pcvae threshold`, which say whether and how to switch to a model."""

from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.table import Table
from rich.text import Text

from client.chat.store import shortened
from client.commands.options import DeviceOption, MacrosOption, RunArgument, SplitOption
from client.facts import hide_python_warning
from data_prep.dialogue import SPLITS
from data_prep.errors import DataError
from pcvae.errors import RunError, SettingsError
from pcvae.terminal import JsonFlag, log, option, out, print_json, printable

if TYPE_CHECKING:
    from data_prep.dataset import PreparedData
    from pcvae.runs.checkpoint import Checkpoint


def compare(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The model in use.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The one that may replace it.")],
    data: Annotated[
        list[str] | None, option("DIR", "Prepared data; may be repeated. Default: each model's.")
    ] = None,
    cases: Annotated[
        str | None, option("FILE", "What some replies must and must not hold.")
    ] = None,
    split: SplitOption = "test",
    limit: Annotated[int, option("N", "The most contexts of each DIR.", min=1)] = 2000,
    show: Annotated[int, option("N", "Changed replies to print.", min=0)] = 20,
    macros: MacrosOption = None,
    device: DeviceOption = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Say whether NEW is better, the same or worse. The status is 1 for worse or a failed case."""
    from data_prep.dataset import PreparedData
    from pcvae.evaluation.cases import read_cases
    from pcvae.runs.find import find_checkpoint
    from pcvae.runs.macros import macro_source

    checkpoints = [find_checkpoint(old), find_checkpoint(new)]
    sources = [macro_source(each, macros) for each in checkpoints]
    given = [] if cases is None else read_cases(cases)
    datasets = list(map(PreparedData, data)) if data else _own_data(checkpoints)
    datasets = [*{each.fingerprint: each for each in datasets if len(each.split(split))}.values()]
    if not (datasets or given):
        raise DataError(f"There are no {split} contexts to compare on. Give --data or --cases.")

    with log.status("Replying with both models"):
        from pcvae.evaluation.compare import compare as compare_models
        from pcvae.replies.responder import Responder

        hide_python_warning()
        before, after = (Responder(c, device, s) for c, s in zip(checkpoints, sources, strict=True))
        result = compare_models(before, after, datasets, split, limit, given)
    print_json(result) if as_json else _print_comparison(result, show)
    if result["verdict"] == "worse" or result["failed_cases"]:
        raise typer.Exit(1)


def _own_data(checkpoints: "list[Checkpoint]") -> "list[PreparedData]":
    """The latest that each has learnt from, and the first, where forgetting would show."""
    from pcvae.runs.ancestry import all_data, reachable

    wanted = {d["fingerprint"]: d for c in checkpoints for d in (all_data(c)[0], all_data(c)[-1])}
    found = reachable(wanted.values())
    for name in wanted.keys() - {each.fingerprint for each in found}:
        place = printable(wanted[name]["location"])
        log.print(f"The data at {place} is gone or has changed, and is left out.")
    return found


def _print_comparison(result: dict[str, Any], show: int) -> None:
    changed, retired = result["changed"], result["retired"]
    # Those that lost most, and those that gained most.
    ends = changed if len(changed) <= show else changed[: show - show // 2]
    _print_replies("", [*ends, *changed[max(len(ends), len(changed) - show // 2) :]])
    title = f"Not scored, as the wording is retired: {len(retired):,}"
    _print_replies(title, list({each["new"]: each for each in retired}.values())[: show // 2])
    for case in result["failed_cases"]:
        history = "as before" if case["failed_before"] else "though it passed before"
        lines = [f"Case {case['id']} fails, {history}. {' '.join(case['faults'])}"]
        lines += [f"  > {case['context'][-1]}", *(f"  {t}" for t in case["new"] or ["(no answer)"])]
        out.print(printable("\n".join(lines)))
    for name, each in result["by_data"].items():
        heading = "{contexts:,} contexts of {conversations:,} conversations: {verdict}"
        out.print(printable(f"{name}, {heading.format(**each)} (p = {each['p_value']:.3f})"))
        for side in ("old", "new"):
            scores = "score {score:.1f}, exact {exact:.1%}, answered {answered:.1%}"
            out.print(f"  {side.title()}: {scores.format(**each[side])}")
    failed = f"; {len(result['failed_cases'])} of {result['cases']} cases fail" * bool(
        result["cases"]
    )
    out.print(f"Verdict: {result['verdict']}; {len(changed):,} replies changed{failed}.")


def _print_replies(title: str, pairs: list[dict[str, Any]]) -> None:
    table = Table("Customer", "The team sent", "Old", "New", title=title, show_lines=True)
    for each in pairs:
        texts = each["context"][-1], each["true"], each["old"], each["new"]
        table.add_row(*(Text(printable(shortened(t or "(no answer)", 300))) for t in texts))
    if pairs:
        out.print(table, soft_wrap=False)


def threshold(
    run: RunArgument,
    precision: Annotated[float, option("SHARE", "Of the first suggestions, to be sent as shown.")],
    data: Annotated[str | None, option("DIR", "Prepared feedback. Default: the run's own.")] = None,
    certainty: Annotated[float, option("CHANCE", "That the guarantee holds.")] = 0.9,
    macros: MacrosOption = None,
    device: DeviceOption = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Find the `min_confidence` that guarantees a precision. The status is 1 if there is none."""
    from data_prep.dataset import PreparedData
    from pcvae.evaluation.threshold import find_threshold, known_outcomes, trials
    from pcvae.replies.responder import load
    from pcvae.runs.ancestry import all_data

    if not (0 < precision < 1 and 0 < certainty < 1):
        raise SettingsError("--precision and --certainty are between 0 and 1, such as 0.9.")
    hide_python_warning()
    model = load(run, device, macros)
    if (least := model.min_confidence) is None:
        raise RunError(f"{run} has no confidence. Train with the preset auto.")
    learnt = all_data(model.checkpoint)
    prepared = PreparedData(data or learnt[-1]["location"])
    is_learnt = prepared.fingerprint in (each["fingerprint"] for each in learnt)
    splits = map(prepared.split, ["test"] if is_learnt else SPLITS)
    with log.status("Replying to each context"):
        tried = trials(model, [each for split in splits for each in known_outcomes(split)])
        best, points = find_threshold(tried, precision, certainty, least)
    if as_json:
        result = {"min_confidence": best and best.min_confidence, "contexts": len(tried)}
        result |= {"precision": precision, "certainty": certainty}
        print_json(result | {"thresholds": [each._asdict() for each in points]})
    else:
        out.print(f"Of {len(tried):,} contexts that the model has not learnt from:")
        for each in points:
            sent = f", and {each.sent / each.shown:.1%} of those were sent" if each.shown else ""
            out.print(f"  at {each.min_confidence:.2f}, {each.shown:,} get a suggestion{sent}")
        claim = f"with {certainty:.0%} certainty that at least {precision:.0%} are sent"
        out.print(
            f"Use --set min_confidence={best.min_confidence}, {claim}."
            if best
            else f"No threshold says {claim}. Gather more feedback, or ask for less."
        )
    if best is None:
        raise typer.Exit(1)
