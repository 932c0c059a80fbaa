"""A study's rows as a PNG picture."""

import io
from collections.abc import Sequence
from itertools import cycle
from typing import Any

from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from pcvae.evaluation.score_table import COLUMNS, DECODINGS, Row
from tune.studies.definition import Picture
from tune.studies.findings import Findings

_AXES = {"bleu": "BLEU (relevance)", "distinct_2": "Distinct-2 (diversity)"}


def draw(picture: Picture, findings: Findings, decodings: bool) -> bytes:
    with rc_context(
        {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
    ):
        figure = Figure(figsize=(4 + 3.5 * len(picture.y), 4.4), layout="constrained")
        panels = figure.subplots(1, len(picture.y), squeeze=False)[0]
        for axes, y in zip(panels, picture.y, strict=True):
            if picture.x in COLUMNS:
                _points(axes, picture.x, y, findings, decodings)
            else:
                _line(axes, picture.x, y, findings.models())
            axes.set(xlabel=_heading(picture.x), ylabel=_heading(y))
            axes.grid(alpha=0.25)
        handles, labels = panels[-1].get_legend_handles_labels()
        if handles:
            figure.legend(handles, labels, loc="outside right center", frameon=False, fontsize=8)
        figure.suptitle(findings.data_name)
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=130, metadata={"Software": None})
    return png.getvalue()


def _points(axes: Any, x: str, y: str, findings: Findings, decodings: bool) -> None:
    """A model has a colour; its other decodings are hollow, and joined to it."""
    colours = cycle(colormaps["tab10"](index) for index in (0, 1, 2, 3, 4, 5, 6, 8, 9))
    for model, colour, marker in zip(findings.models(), colours, cycle("osD^v"), strict=False):
        origin = _point(axes, model, x, y, color=colour, marker=marker)
        for row in map(model.under, DECODINGS if decodings else ["control"]):
            other = _point(axes, row, x, y, color=colour, marker=marker, markerfacecolor="white")
            if origin and other:
                axes.plot(*zip(origin, other, strict=True), color=colour, alpha=0.3, linewidth=1)
    for row, marker in zip(findings.baseline_rows(), "*XP", strict=False):
        across = row.figure(x)
        if not _point(axes, row, x, y, color="grey", marker=marker) and across:
            axes.axvline(across.mean, color="grey", linestyle=":", label=row.label)
    # People are several times as varied as any model, which would crowd the models into a corner.
    if 0 < 4 * axes.dataLim.xmin <= axes.dataLim.xmax:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()


def _point(axes: Any, row: Row, x: str, y: str, **style: Any) -> tuple[float, float] | None:
    across, up = row.figure(x), row.figure(y)
    if across is None or up is None:
        return None
    style |= {"label": row.label, "linestyle": "none", "elinewidth": 0.8, "markersize": 7}
    axes.errorbar(across.mean, up.mean, up.spread, across.spread, **style)
    return across.mean, up.mean


def _line(axes: Any, x: str, y: str, rows: Sequence[Row]) -> None:
    """One line for each model, over a setting."""
    lines: dict[str, list[tuple[float, float, float]]] = {}
    for row in rows:
        if up := row.figure(y):
            first = row.seeds[0]
            lines.setdefault(first["model"], []).append((first[x], up.mean, up.spread or 0))
    for model, points in lines.items():
        label = model if len(lines) > 1 else None
        axes.errorbar(*zip(*sorted(points), strict=True), marker="o", label=label, capsize=2)
    ticks = sorted({point[0] for points in lines.values() for point in points})
    if ticks and ticks[0] > 0 and ticks[-1] >= 8 * ticks[0]:
        axes.set_xscale("log")
        axes.minorticks_off()
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks], fontsize=8)


def _heading(key: str) -> str:
    return _AXES.get(key) or (COLUMNS[key].heading if key in COLUMNS else key)
