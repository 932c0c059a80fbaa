"""`pcvae inspect`."""

from typing import TYPE_CHECKING, Annotated

import typer

from pcvae.terminal import out, print_json, printable

if TYPE_CHECKING:
    from data_prep.storage import Location


def inspect(
    folder: Annotated[
        str, typer.Argument(metavar="DIR", help="Prepared data, a run, a search or an export.")
    ],
    dump: Annotated[
        bool, typer.Option("--dump", help="Print each stored dialogue as a JSON line.")
    ] = False,
) -> None:
    """Summarise prepared data or a run."""
    from client.commands.prepare import show_data
    from data_prep.dataset import PreparedData
    from data_prep.dialogue import SPLITS
    from data_prep.shards import MANIFEST
    from data_prep.storage import Location

    location = Location(folder)
    if dump:
        data = PreparedData(location)
        for split in SPLITS:
            for dialogue in data.split(split).dialogues():
                print_json(dialogue)
    elif location.is_dir() and (location / MANIFEST).exists():
        show_data(PreparedData(location))
    else:
        _show_model(location)


def _show_model(location: "Location") -> None:
    from pcvae.runs.find import find_checkpoint
    from pcvae.runs.run import Run
    from pcvae.settings.resolve import resolve
    from pcvae.training.display import describe_validation
    from pcvae.training.health import collapse_warnings

    latest = find_checkpoint(location, last=True)
    settings, progress = latest.settings, latest.progress
    usual = resolve({"model": settings.model, "preset": settings.preset}).model_dump()
    changes = [f"{k}={v}" for k, v in settings.model_dump().items() if v != usual[k]]
    lines = [
        f"Model       {settings.model}, preset {settings.preset}",
        f"Changes     {', '.join(changes) or 'none'}",
        f"Data        {latest.data['location']}",
        f"Step        {progress.step:,}" + (" (finished)" if progress.finished(settings) else ""),
    ]
    if progress.best_score is not None:
        lines.append(f"Best        step {progress.best_step:,}, score {progress.best_score:.2f}")
    records = Run(latest.location.parent.parent).records()
    if validations := [record for record in records if record["kind"] == "validation"]:
        lines += ["", *map(describe_validation, validations[-10:])]
        lines += [f"Warning: {warning}" for warning in collapse_warnings(validations[-1])]
    out.print(printable("\n".join(lines)))
