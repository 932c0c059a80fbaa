"""`python tune/search.py`, which is also `pcvae tune`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

if __name__ == "__main__" and not __package__:
    # A script sees only its own folder, and the project may not be installed on a cluster.
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from cluster.train import DataOption, ModelOption, PresetOption, chosen_settings, given
from pcvae.terminal import (
    INTERRUPTED,
    BackboneOption,
    JsonFlag,
    log,
    new_app,
    option,
    print_json,
    printable,
    run_app,
)


def tune(
    data: DataOption = None,
    run: Annotated[
        str | None, option("DIR", "The search to create or resume. Default: a new name.")
    ] = None,
    trials: Annotated[
        int | None, option("N", "Trials in all. Default: 16, the whole grid, or 8 for pbt.")
    ] = None,
    minutes: Annotated[float | None, option("N", "Stop after this long in all.")] = None,
    space: Annotated[
        str | None, option("FILE", "Changes to the settings that are searched, as YAML.")
    ] = None,
    sampler: Annotated[str | None, option("NAME", "optuna (the default), random or grid.")] = None,
    scheduler: Annotated[str | None, option("NAME", "asha (the default), pbt or none.")] = None,
    interval: Annotated[
        int | None, option("N", "Steps before the scheduler decides. Default: one validation.")
    ] = None,
    metric: Annotated[
        str | None,
        option(
            "NAME",
            "score (the default), relevance, diversity, bleu, rouge_at_3, distinct_2, nll_bound.",
        ),
    ] = None,
    model: ModelOption = None,
    backbone: BackboneOption = None,
    preset: PresetOption = None,
    max_steps: Annotated[int | None, option("N", "Steps in a whole trial.")] = None,
    seed: Annotated[int | None, option("N", "Decides the proposals and the training.")] = None,
    config: Annotated[str | None, option("FILE", "Fixed settings, as YAML.")] = None,
    assignments: Annotated[
        list[str] | None, option("KEY=VALUE", "A fixed setting; may be repeated.", "--set")
    ] = None,
    workers: Annotated[int, option("N", "Ray workers in each trial.")] = 1,
    cpus: Annotated[float, option("N", "CPUs for each worker; may be a fraction.")] = 1,
    gpus: Annotated[
        float | None, option("N", "Each worker's share of a GPU. Default: 1 if there are any.")
    ] = None,
    concurrency: Annotated[
        int | None, option("N", "Most trials at once. Default: as many as fit.", min=1)
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Search for the best settings, or resume the search in --run."""
    from cluster import submission
    from cluster.connection import require_extra
    from pcvae.recipes.resolve import read_yaml
    from tune.searches.display import show_results
    from tune.searches.execute import check_outcome, has_work, run_search
    from tune.searches.leaderboard import summary, write_results
    from tune.searches.setup import set_up_search
    from tune.trials.resources import Resources

    require_extra("A search")
    flags = given(model=model, backbone=backbone, preset=preset, max_steps=max_steps, seed=seed)
    search = set_up_search(
        chosen_settings(config, flags, assignments),
        None if data is None else submission.lasting_data(data),
        None if run is None else submission.lasting(run),
        None if space is None else read_yaml(space),
        **given(sampler=sampler, scheduler=scheduler, metric=metric, interval=interval),
        **given(trials=trials, minutes=minutes),
    )
    if not has_work(search):
        log.print("This search has spent its budget. Larger --trials or --minutes go on.")
    elif run_search(search, Resources(workers, cpus, gpus, concurrency)) and has_work(search):
        log.print(printable(f"Stopped. Search with --run {search.location} to resume."))
        if search.best() is not None:
            write_results(search)
        raise typer.Exit(INTERRUPTED)
    check_outcome(search)
    write_results(search)
    if as_json:
        print_json(summary(search))
    else:
        show_results(search)


if __name__ == "__main__":
    app = new_app()
    app.command()(tune)
    run_app(app)
