"""Population-based training (Jaderberg et al. 2017), in step: at each interval the weakest
quarter become copies of the strongest, and then change their values."""

import random

from cluster.work_queue import TrainingSegment
from pcvae.runs import checkpoint
from pcvae.runs.checkpoint import Checkpoint, json_bytes
from pcvae.runs.run import METRICS, Run
from pcvae.training.job import Job
from tune.searches.proposals import draw
from tune.searches.schedule import Report, SearchSchedule
from tune.searches.space import Range, Values
from tune.searches.state import Search, Trial

_FACTORS = (0.8, 1.2)
_REDRAW_CHANCE = 0.25


class Population(SearchSchedule):
    """Ray's own PBT pauses its trials, which would start the workers anew at every interval."""

    def __init__(self, search: Search, report: Report = lambda trial, record: None) -> None:
        super().__init__(search, report)
        # Those that were killed just as they finished are sent again, only to be closed.
        self._unclosed = {trial.name for trial in self.idle() if search.job(trial).is_finished()}

    def next_segment(self) -> TrainingSegment | None:
        while self.new_trial():
            pass
        if self.idle() and not self.running and not self._behind():
            self._exchange()
        return self.begin(behind[0], self._goal) if (behind := self._behind()) else None

    def is_waiting(self) -> bool:
        if not self.running or self._behind():
            return False
        last = self.search.settings.max_steps
        return last is None or self._goal < last

    def on_end(self, job: Job, error: str | None) -> None:
        if error is not None or Run(job.run).progress().finished(job.settings):
            super().on_end(job, error)
        else:
            self.report(self.running.pop(job.run.name), {"kind": "end"})

    @property
    def _goal(self) -> int:
        return self.search.exchanged_at + self.search.method.interval

    def _behind(self) -> list[Trial]:
        return [t for t in self.idle() if t.step < self._goal or t.name in self._unclosed]

    def _exchange(self) -> None:
        """It is recorded only once it is whole. After a crash it is made again, the same."""
        search, step = self.search, self._goal
        chance = random.Random(f"{search.settings.seed} exchange {step}")
        ranked = sorted(self.idle(), key=lambda trial: -search.merit(trial.validations[-1]))
        quarter = -(-len(ranked) // 4)
        # The default may be copied but is never replaced, so it shows what PBT added.
        weak = [trial for trial in ranked[quarter:] if trial is not search.trials[0]][-quarter:]
        copies = []
        for trial in weak:
            source = chance.choice(ranked[:quarter])
            values = self._mutated(source.values, chance)
            note = {"step": step, "source": source.name, "from": source.values, "to": values}
            update = {"name": trial.name, "values": values, "copies": [*source.copies, note]}
            copies.append(source.model_copy(update=update, deep=True))
            copy_run(Run(search.run_of(source)), search.job(copies[-1]))
        replaced = {copy.name: copy for copy in copies}
        search.trials = [replaced.get(trial.name, trial) for trial in search.trials]
        search.exchanged_at = step
        search.save()
        for copy in copies:
            self.report(copy, {"kind": "copy", **copy.copies[-1]})

    def _mutated(self, values: Values, chance: random.Random) -> Values:
        def mutate(value: float, dimension: Range) -> float:
            if chance.random() < _REDRAW_CHANCE:
                return draw(dimension, chance)
            nearby = [dimension.tidy(value * factor) for factor in _FACTORS]
            return chance.choice([other for other in nearby if other != value] or nearby)

        space = self.search.space
        return {n: mutate(values[n], d) for n, d in space.items() if isinstance(d, Range)}


def copy_run(source: Run, job: Job) -> None:
    """Make `job`'s run go on from `source`'s weights, optimiser state, schedule and history."""
    target, latest = Run(job.run), source.latest()
    job.run.remove()
    job.record()
    (job.run / METRICS).write_bytes((source.location / METRICS).read_bytes())
    for saved in {found.progress.step: found for found in (source.best(), latest)}.values():
        files = {name: saved.read(name) for name in saved.files}
        if saved is latest:
            files[checkpoint.SETTINGS] = json_bytes(job.settings.model_dump())
        Checkpoint.write(target.folder(saved.progress.step), files, saved.progress, saved.data)
