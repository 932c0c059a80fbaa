"""A search, shown to the person waiting for it."""

import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any

from rich.console import Group
from rich.live import Live
from rich.text import Text

from pcvae.runs.run import Record
from pcvae.terminal import log, out, printable
from tune.searches import leaderboard
from tune.searches.confirmation import challenger, verdict
from tune.searches.space import Values, heading, show
from tune.searches.state import Search, Trial

_MOST_ROWS = 30


class Display:
    """A live table on a terminal; elsewhere, such as a job's log, a line for each event."""

    def __init__(self, search: Search, names: Mapping[str, str] | None = None) -> None:
        self.search, self._names = search, names or {}
        self._now: dict[str, tuple[str, int]] = {}
        self._live = Live(console=log, transient=True, auto_refresh=False)
        self._drawn_at = time.monotonic()

    def __enter__(self) -> "Display":
        if log.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *ending: object) -> None:
        self._live.stop()

    def __call__(self, trial: Trial, record: Record) -> None:
        metric = self.search.method.metric
        match record["kind"]:
            case "begin":
                self._now[trial.name] = ("starting", trial.step)
                verb = f"resumes after step {trial.step:,}" if trial.step else "begins"
                self._say(trial, f"{verb} with {_listed(trial.values)}.")
            case "start" | "train":
                self._now[trial.name] = ("training", record["step"])
            case "validation":
                self._now[trial.name] = ("training", record["step"])
                self._say(trial, f"has {metric} {figure(record[metric])} at step {trial.step:,}.")
            case "copy":
                self._say(trial, f"copies {record['source']}, with {_listed(record['to'])}.")
            case "notice":
                log.print(printable(f"{trial.name}: {record['message']}"))
            case "end":
                self._now.pop(trial.name, None)
                if trial.status == "failed":
                    self._say(trial, f"failed. {trial.error}", always=True)
                elif trial.status != "unfinished":
                    self._say(trial, f"{trial.status} at step {trial.step:,}.")

    def refreshing(self, interrupted: Callable[[], bool]) -> bool:
        """Draws whenever the search asks that, in the one thread that changes the search."""
        now = time.monotonic()
        if log.is_terminal and now - self._drawn_at > 0.5:
            self._drawn_at = now
            self._live.update(self._board(), refresh=True)
        return interrupted()

    def _board(self) -> Group:
        search, room = self.search, max(3, log.height - 6)
        ranked = search.ranking()
        first = sorted(ranked, key=lambda trial: trial.name not in self._now)[:room]
        waiting = {t.name: ("waiting", t.step) for t in ranked if t.status == "unfinished"}
        ended = len(ranked) - len(waiting)
        clock = timedelta(seconds=round(search.seconds))
        return Group(
            _table(search, [t for t in ranked if t in first], waiting | self._now, log.width),
            Text(f"{ended} of {search.method.trials} trials done, {clock}. Ctrl-C saves.", "dim"),
        )

    def _say(self, trial: Trial, event: str, always: bool = False) -> None:
        if always or not log.is_terminal:
            log.print(printable(f"{self._names.get(trial.name, trial.name)} {event}"))


def show_results(search: Search) -> None:
    ranked, best = search.ranking(), search.scored()[0]
    shown = [t for rank, t in enumerate(ranked) if rank < _MOST_ROWS or t is search.trials[0]]
    out.print(_table(search, shown, {}, out.width))
    metric, leader, again = search.method.metric, challenger(search), verdict(search)
    if leader is None:
        out.print("\nNo trial beat the default settings.")
    else:
        standing = "The best" if leader is best else "The default came furthest, but the leader"
        out.print(printable(f"\n{standing} is {leader.name}: {_listed(leader.values)}."))
        if both := search.at_last_shared_step(leader):
            ours, theirs = (figure(validation[metric]) for validation in both)
            step = both[0]["step"]
            out.print(f"At step {step:,} its {metric} is {ours}, and the default's is {theirs}.")
    if again:
        out.print(_confirmed(again, metric))
    folder, config = (
        printable(shlex.quote(str(place)))
        for place in (search.location, search.location / leaderboard.BEST_SETTINGS)
    )
    data = printable(shlex.quote(search.data["location"]))
    files = f"{leaderboard.LEADERBOARD}, {leaderboard.EFFECTS} and {leaderboard.FRONT}"
    out.print(f"{files} are in {folder}")
    out.print(f"\nChat with the best trial:\n  pcvae chat {folder}")
    if leader is best and (again is None or again["held"]):
        out.print(f"Or train with its settings:\n  pcvae train --data {data} --config {config}")


def _confirmed(again: Mapping[str, Any], metric: str) -> str:
    best, default = (figure(again[name]) or "missing" for name in ("best", "default"))
    outcome = "The lead held." if again["held"] else "The lead did not hold, so keep the default."
    return (
        f"Trained again on seed {again['seed']}, its {metric} is {best}, and the default's is "
        f"{default}. {outcome}"
    )


def _table(
    search: Search, trials: Sequence[Trial], now: Mapping[str, tuple[str, int]], width: int
) -> Text:
    """`now` has the status and step of the trials that are under way."""
    metrics = list(dict.fromkeys([search.method.metric, "relevance", "diversity"]))
    rows = [["trial", "status", "step", *map(heading, search.space), *metrics]]
    for trial in trials:
        status, step = now.get(trial.name, (trial.status, trial.step))
        values = [printable(show(trial.values[name])) for name in search.space]
        figures = [figure(search.peak(trial).get(name)) for name in metrics]
        rows.append([search.label(trial), status, f"{step:,}", *values, *figures])
    sizes = [max(map(len, column)) for column in zip(*rows, strict=True)]
    gap = "  " if sum(sizes) + 2 * (len(sizes) - 1) <= width else " "  # never split a number
    header, *lines = (gap.join(map(str.rjust, row, sizes)) for row in rows)
    return Text("\n").join([Text(header, "bold"), *map(Text, lines)])


def _listed(values: Values) -> str:
    return ", ".join(f"{name}={show(value)}" for name, value in values.items())


def figure(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}" if abs(value) >= 1 else f"{value:.3f}"
