"""`python cluster/train.py`, which is also `pcvae train`."""

import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if __name__ == "__main__" and not __package__:
    # A script sees only its own folder, and the project may not be installed on a cluster.
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from pcvae.terminal import (
    INTERRUPTED,
    BackboneOption,
    OutputClosed,
    log,
    new_app,
    option,
    printable,
    run_app,
)

if TYPE_CHECKING:
    from cluster.layout import WorkerRange
    from pcvae.training.display import Display
    from pcvae.training.job import Job

_SMALL = 256  # a GRU up to this wide has too little work for many threads

# Shared with `pcvae tune`.
DataOption = Annotated[str | None, option("DIR", "Prepared data. Default: the built-in corpus.")]
ModelOption = Annotated[str | None, option("NAME", "The variant. Default: pcvae.")]
PresetOption = Annotated[
    str | None, option("NAME", "auto (the default), tiny, small, paper or pretrained.")
]


def train(
    data: DataOption = None,
    run: Annotated[
        str | None, option("DIR", "The run to create or resume. Default: a new name.")
    ] = None,
    model: ModelOption = None,
    backbone: BackboneOption = None,
    preset: PresetOption = None,
    workers: Annotated[
        str | None,
        option("N", "Ray workers: N, MIN:MAX, or 0 for this process. Default: the quickest."),
    ] = None,
    threads: Annotated[
        int | None, option("N", "Each worker's CPU threads. Default: its share.", min=1, max=1024)
    ] = None,
    effort: Annotated[
        float | None, option("N", "Take N times as long, and do better. Default: 1, or 4 on a GPU.")
    ] = None,
    max_steps: Annotated[int | None, option("N", "Stop after this many steps in all.")] = None,
    seed: Annotated[int | None, option("N", "Decides weights, batches and noise.")] = None,
    config: Annotated[str | None, option("FILE", "Settings, as YAML.")] = None,
    assignments: Annotated[
        list[str] | None, option("KEY=VALUE", "A setting; may be repeated.", "--set")
    ] = None,
    init_from: Annotated[
        str | None, option("RUN", "Start a new run from this one's best weights.")
    ] = None,
) -> None:
    """Train a model, or resume the one in --run."""
    from cluster import submission
    from cluster.connection import require_extra
    from cluster.layout import WorkerRange
    from pcvae.runs.find import remember
    from pcvae.runs.run import Run
    from pcvae.training.display import Display, show_ending
    from pcvae.training.job import make_job

    count = None if workers is None else WorkerRange.parse(workers)
    alone = _is_quickest_alone() if count is None else count.most == 0
    if not alone:
        require_extra("Training on workers", "Or train in this process, with --workers 0.")
    flags = given(
        model=model, backbone=backbone, preset=preset, effort=effort, max_steps=max_steps, seed=seed
    )
    job = make_job(
        chosen_settings(config, flags, assignments),
        None if data is None else submission.lasting_data(data),
        None if run is None else submission.lasting(run),
        None if init_from is None else submission.uploaded_or_lasting(init_from),
        lambda: _has_gpu(alone),
    )
    if job.lacks_checks():
        from pcvae.training.descriptions import add_checks

        with job.claimed(log.print), log.status("Learning the checks from the training data"):
            add_checks(job)
        log.print("Added the checks and macros that are learnt from the training data.")
    if job.is_finished():
        log.print("This run has finished. If max_steps ended it, a larger --max-steps goes on.")
    else:
        execute = _alone(job, threads) if alone else _on_workers(job, count, threads)
        with job.claimed(log.print) as job, Display(job) as display:
            log.print(printable(f"The run is {job.run}"))
            remember(job.run)
            execute(job, display)
        if not (progress := Run(job.run).progress()).finished(job.settings):
            where = printable(f"--run {job.run}")
            log.print(f"Stopped at step {progress.step:,}. Train with {where} to resume.")
            raise typer.Exit(INTERRUPTED)
    with suppress(OutputClosed):  # the run has finished, whether or not anybody reads on
        show_ending(job)


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def chosen_settings(
    config: str | None, flags: dict[str, Any], assignments: list[str] | None
) -> dict[str, Any]:
    from pcvae.recipes.resolve import parse_assignments, read_yaml

    return (read_yaml(config) if config else {}) | flags | parse_assignments(assignments or [])


def _is_quickest_alone() -> bool:
    """On one machine's processors, threads gain as much as workers, and start at once."""
    import torch

    from cluster.connection import cluster_address, extra_is_installed

    return not (extra_is_installed() and (cluster_address() or torch.cuda.is_available()))


def _has_gpu(alone: bool) -> bool:
    import torch

    from cluster.connection import cluster_address, connect
    from cluster.layout import capacity

    if alone or not cluster_address():
        return torch.cuda.is_available()
    with connect():
        return capacity().ever({"GPU": 1}) > 0


Training = Callable[["Job", "Display"], None]


def _alone(job: "Job", threads: int | None) -> Training:
    """Check what can be checked before anything is stored, and return the function that trains."""
    import torch

    from cluster.interruption import interruption
    from cluster.layout import MOST_DEFAULT_THREADS
    from pcvae.devices import choose_device
    from pcvae.training.loop import Trainer
    from pcvae.workers import Workers

    device = choose_device(job.settings.device)
    is_free = job.settings.backbone or job.settings.hidden_size > _SMALL
    usual = torch.get_num_threads()
    torch.set_num_threads(threads or (usual if is_free else min(usual, MOST_DEFAULT_THREADS)))

    def execute(job: "Job", display: "Display") -> None:
        log.print(f"Using this process on {device.type.upper()}, without Ray.")
        with interruption() as interrupted:
            Trainer(job, Workers(device), report=display).train(interrupted)

    return execute


def _on_workers(job: "Job", count: "WorkerRange | None", threads: int | None) -> Training:
    from cluster.connection import cluster_address, connect
    from cluster.interruption import interruption
    from cluster.layout import capacity, choose_layout, needless_workers

    if not cluster_address():
        choose_layout(capacity(), count, job.settings.device, threads)
    if count is not None:
        job.check_workers(count.most)

    def execute(job: "Job", display: "Display") -> None:
        with connect(), interruption() as interrupted:
            from cluster.pool import fit

            layout = choose_layout(capacity(), count, job.settings.device, threads)
            log.print(f"Using {layout}, and DeepSpeed ZeRO-{job.settings.zero_stage}.")
            if advice := needless_workers(layout, job.settings):
                log.print(advice)
            fit(job, layout, display, interrupted)

    return execute


if __name__ == "__main__":
    app = new_app()
    app.command()(train)
    run_app(app)
