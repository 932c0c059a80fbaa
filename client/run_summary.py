"""What `pcvae inspect` says of a run, a search's best trial or an exported model."""

from typing import Any

from data_prep.storage import Location
from pcvae.recipes.resolve import basis, resolve
from pcvae.runs.find import find_checkpoint
from pcvae.runs.run import METRICS, Run
from pcvae.settings.fields import Settings
from pcvae.terminal import out, print_json, printable, warn
from pcvae.training.display import describe_validation
from pcvae.training.health import collapse_warnings


def show_run(location: Location, as_json: bool) -> None:
    latest = find_checkpoint(location, last=True)
    progress, run = latest.progress, Run.holding(latest)
    validations = run.validations() if run else []
    # A validation is logged before its checkpoint is saved, so the best one must be there.
    if run and progress.best_step not in [None, *(record["step"] for record in validations)]:
        warn(f"{run.location / METRICS} has lost the validation at step {progress.best_step:,}.")
    summary = {
        "settings": latest.settings.model_dump(),
        "data": latest.data,
        "step": progress.step,
        "finished": progress.finished(latest.settings),
        "best_step": progress.best_step,
        "best_score": progress.best_score,
        "validations": validations,
    }
    if as_json:
        print_json(summary)
    else:
        out.print(printable("\n".join(_describe(summary))))


def _describe(summary: dict[str, Any]) -> list[str]:
    settings = summary["settings"]
    usual = resolve(basis(Settings(**settings))).model_dump() | {"backbone": None}
    changes = [f"{name}={value}" for name, value in settings.items() if value != usual[name]]
    lines = [
        f"Model       {settings['model']}, preset {settings['preset']}",
        f"Changes     {', '.join(changes) or 'none'}",
        f"Data        {summary['data']['location']}",
        f"Step        {summary['step']:,}" + (" (finished)" if summary["finished"] else ""),
    ]
    if summary["best_score"] is not None:
        lines.append("Best        step {best_step:,}, score {best_score:.2f}".format(**summary))
    if validations := summary["validations"]:
        lines += ["", *map(describe_validation, validations[-10:])]
        warnings = collapse_warnings(validations[-1], settings["named_plans"])
        lines += [f"Warning: {warning}" for warning in warnings]
    return lines
