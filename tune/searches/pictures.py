"""Each setting's effect, and the relevance-diversity front, as PNG pictures."""

import io
from collections.abc import Callable, Sequence
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from tune.searches.space import Range, heading, show
from tune.searches.state import DIRECTIONS, Search, Trial

Point = tuple[float, float]

_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
_PANELS_A_ROW = 4


@rc_context(_STYLE)
def effects(search: Search) -> bytes:
    """A column for each setting. The upper panel shows the first step at which the scheduler
    decides, where the trials have had equal training; the lower, each trial at its best."""
    metric, names = search.method.metric, list(search.space)
    step = min(search.method.interval, max(trial.step for trial in search.scored()))
    views: dict[str, Callable[[Trial], Any]] = {
        f"{metric} at step {step:,}": lambda trial: next(
            (found[metric] for found in trial.validations if found["step"] == step), None
        ),
        f"best {metric}": lambda trial: search.peak(trial)[metric],
    }
    if search.method.scheduler == "pbt":  # a member's values have changed since then
        del views[next(iter(views))]
    columns, bands = min(len(names), _PANELS_A_ROW), -(-len(names) // _PANELS_A_ROW)
    size = (max(6.5, 1 + 2.7 * columns), 0.8 + 2.5 * bands * len(views))
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(bands * len(views), columns, sharey="row", squeeze=False)
    for index in range(bands * columns):
        band, column = divmod(index, columns)
        for row, (title, height) in enumerate(views.items(), band * len(views)):
            if index < len(names):
                _effect(grid[row, column], search, names[index], height)
                grid[row, 0].set_ylabel(title + "\n(lower is better)" * (DIRECTIONS[metric] < 0))
            else:
                grid[row, column].set_axis_off()
    return _png(figure, grid[-1, 0])


@rc_context(_STYLE)
def front(search: Search) -> bytes:
    figure = Figure(figsize=(6.5, 4.6), layout="constrained")
    axes = figure.subplots()
    peaks = {trial.name: search.peak(trial) for trial in search.scored()}
    points = {name: (p["diversity"] or 0, p["relevance"] or 0) for name, p in peaks.items()}
    edge = unbeaten(list(points.values()))
    axes.plot(*zip(*edge, strict=True), color="tab:blue", alpha=0.4, label="front")
    _scatter(axes, search, lambda trial: points[trial.name])
    for point in edge:
        name = search.label(next(t for t in search.scored() if points[t.name] == point))
        axes.annotate(
            name.removeprefix("trial-"), point, (5, 6), textcoords="offset points", fontsize=8
        )
    axes.set_xlabel("diversity: Distinct-2 as a share of the true replies'")
    axes.set_ylabel("relevance: n-gram F1 above chance")
    axes.margins(0.1)
    return _png(figure, axes)


def unbeaten(points: Sequence[Point]) -> list[Point]:
    """Those that no other point equals or exceeds on both axes, from right to left."""
    edge: list[Point] = []
    for point in sorted(points, reverse=True):
        if not edge or point[1] > edge[-1][1]:
            edge.append(point)
    return edge


def _effect(axes: Any, search: Search, name: str, height: Callable[[Trial], Any]) -> None:
    dimension, default = search.space[name], search.trials[0].values[name]
    if isinstance(dimension, Range):
        _scatter(axes, search, lambda trial: (trial.values[name], height(trial)))
        if dimension.log and default > 0:
            axes.set_xscale("log")
        elif dimension.log:
            axes.set_xscale("symlog", linthresh=dimension.min)
        axes.xaxis.set_major_formatter("{x:g}")
        is_narrow = dimension.log and dimension.max < 10 * dimension.min
        axes.xaxis.set_minor_formatter("{x:g}" if is_narrow else "")
        axes.tick_params("x", which="both", labelsize=8)
    else:
        values = dimension if default in dimension else [default, *dimension]
        _scatter(axes, search, lambda trial: (values.index(trial.values[name]), height(trial)))
        axes.set_xticks(range(len(values)), [show(value)[-16:] for value in values], fontsize=8)
        axes.set_xlim(-0.5, len(values) - 0.5)
    axes.set_xlabel(heading(name))


def _scatter(axes: Any, search: Search, place: Callable[[Trial], tuple[Any, Any]]) -> None:
    trials = search.scored()
    finished = [trial for trial in trials if trial.status == "finished"]
    others = [trial for trial in trials if trial.status != "finished"]
    default = [trial for trial in trials if trial is search.trials[0]]
    groups: list[tuple[str, list[Trial], dict[str, Any]]] = [
        ("stopped early", others, {"facecolors": "none", "edgecolors": "grey"}),
        ("finished", finished, {"color": "tab:blue"}),
        ("default", default, {"color": "black", "marker": "s"}),
        ("best", trials[:1], {"color": "tab:orange", "marker": "*", "s": 130}),
    ]
    for name, members, style in groups:
        if points := [point for point in map(place, members) if point[1] is not None]:
            axes.scatter(*zip(*points, strict=True), label=name, zorder=3, **style)
    axes.grid(alpha=0.25)


def _png(figure: Figure, axes: Any) -> bytes:
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=5, frameon=False, fontsize=9)
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=120, metadata={"Software": None})
    return png.getvalue()
