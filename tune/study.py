"""`pcvae study`."""

from typing import Annotated

import typer

from cluster.train import chosen_settings, given
from pcvae.terminal import INTERRUPTED, BackboneOption, log, option


def study(
    names: Annotated[
        list[str],
        typer.Argument(
            metavar="NAME_OR_FILE...",
            help="main, ablation, replies, codebook-size, remedies, nexus-ratio, "
            "backbones, or a YAML file.",
        ),
    ],
    data: Annotated[
        list[str] | None, option("DIR", "Prepared data, in place of the study's; may be repeated.")
    ] = None,
    out: Annotated[
        str, option("DIR", "Holds the finished cells, tables and pictures.")
    ] = "studies",
    runs: Annotated[str | None, option("DIR", "Holds the weights. Default: OUT/runs.")] = None,
    backbone: BackboneOption = None,
    preset: Annotated[
        str | None, option("NAME", "paper (the default), auto, tiny, small or pretrained.")
    ] = None,
    seeds: Annotated[int | None, option("N", "Seeds for each row.", min=1, max=100)] = None,
    max_steps: Annotated[int | None, option("N", "Steps for each run.", min=1)] = None,
    assignments: Annotated[
        list[str] | None, option("KEY=VALUE", "A setting for every row.", "--set")
    ] = None,
    only: Annotated[
        list[str] | None, option("ROW", "Keep this row or model; may be repeated.")
    ] = None,
    split: Annotated[str | None, option("NAME", "The split to score. Default: test.")] = None,
    limit: Annotated[int | None, option("N", "Score a fixed sample of contexts.", min=1)] = None,
    workers: Annotated[
        int | None, option("N", "Ray workers for each run, or 0 for no Ray. Default: 1.", min=0)
    ] = None,
    cpus: Annotated[float, option("N", "CPUs for each Ray worker; may be a fraction.")] = 1,
    gpus: Annotated[
        float | None, option("N", "Each Ray worker's share of a GPU. Default: 1 if there are any.")
    ] = None,
    concurrency: Annotated[
        int | None, option("N", "Runs at a time. Default: what Ray has room for, else 1.", min=1)
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Estimate and tabulate, but run nothing.")
    ] = False,
    report: Annotated[
        bool, typer.Option("--report", help="Only remake the tables from the files in --out.")
    ] = False,
) -> None:
    """Train and score a grid of variants and seeds, and write its tables and pictures."""
    from cluster import submission
    from cluster.connection import extra_is_installed, require_extra
    from pcvae.errors import TrainingError
    from tune.studies.cells import read_result
    from tune.studies.definition import load_study, open_datasets
    from tune.studies.execute import remaining_cells, run_without_ray
    from tune.studies.findings import saved_outlines
    from tune.studies.plans import Scale, check_study, distinct_cells, make_plan
    from tune.studies.report import show_report
    from tune.trials.resources import Resources

    studies, folder = [load_study(name) for name in names], submission.lasting(out)
    if report:
        for each, outline in [(s, o) for s in studies for o in saved_outlines(folder, s)]:
            show_report(each, outline, folder)
        return
    if workers is None:
        workers = int(extra_is_installed())
    flags = given(backbone=backbone, preset=preset, max_steps=max_steps)
    scale = Scale(
        chosen_settings(None, flags, assignments),
        given(split=split, limit=limit),
        seeds,
        only or (),
    )
    for each in studies:
        check_study(each, scale)
    resources = Resources(workers, cpus, gpus, concurrency)
    if workers:
        require_extra("A study on workers", "Or run it without Ray, with --workers 0.")
        resources.check(str(scale.settings.get("device", "auto")))
    grids = [
        make_plan(each, prepared, name, scale)
        for each in studies
        for name, prepared in open_datasets(data or each.data).items()
    ]
    cells = remaining_cells(distinct_cells(grids), folder, resources)
    for grid in grids:
        grid.save(folder)
    weights = folder / "runs" if runs is None else submission.lasting(runs)
    stopped = False
    if cells and not dry_run:
        if weights == folder / "runs":
            (weights / ".gitignore").write_bytes(b"*\n")  # the rest of `out` is fit to commit
        if workers:
            from tune.studies.on_ray import run_on_ray
        stopped = (run_on_ray if workers else run_without_ray)(cells, folder, weights, resources)
    for grid in grids:
        show_report(grid.study, grid.outline(), folder)
    left = 0 if dry_run else sum(not read_result(folder, cell.name) for cell in cells)
    if left and stopped:
        log.print(f"Stopped, with {left:,} of these cells to go. Repeat the command to go on.")
        raise typer.Exit(INTERRUPTED)
    if left:
        raise TrainingError(
            f"{left:,} of the cells failed, as said above. Cure the cause and repeat the command; "
            "the finished cells are kept."
        )
