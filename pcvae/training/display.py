"""A run's records, shown to the person waiting for it. Imports no torch."""

import shlex
import time
from datetime import timedelta
from textwrap import shorten

from rich.progress import BarColumn, Progress, TextColumn
from rich.text import Text

from pcvae.runs.run import Record
from pcvae.terminal import log, out, printable, warn
from pcvae.training.job import Job

_SECONDS_BETWEEN_LINES = 15
_CHOSEN = ("effort", "batch_size", "max_steps", "fact_tokens", "named_plans")
_OF_THE_GRU = ("hidden_size", "embedding_size", "max_vocabulary", "copying")
_NOT_LOSSES = {"epoch", "learning_rate", "examples_per_second", "quantisation_error"}


class Display:
    """A live bar on a terminal; elsewhere, such as a job's log, a line now and then."""

    def __init__(self, job: Job) -> None:
        self.settings = job.settings
        self._bar = Progress(
            BarColumn(12),
            TextColumn("{task.description}", markup=False),
            console=log,
            transient=True,
            disable=not log.is_terminal,
        )
        self._task = self._bar.add_task("starting", total=job.settings.max_steps)
        self._start = (time.monotonic(), 0)
        self._steps_per_epoch = 1
        self._printed_at = -float("inf")

    def __enter__(self) -> "Display":
        self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        if log.is_terminal:
            self._bar.stop()

    def __call__(self, record: Record) -> None:
        match record["kind"]:
            case "start":
                self._started(record)
            case "train":
                self._stepped(record)
            case "validation":
                log.print(Text(describe_validation(record), "bold" if record["best"] else ""))
            case "workers":
                for rank, worker in enumerate(record["workers"]):
                    where = printable("{host}, process {pid}, {device}".format(**worker))
                    log.print(Text(f"Worker {rank} ({where}) can read the data and write the run."))
            case "notice":
                log.print(printable(record["message"]))
            case "warning":
                warn(record["message"])

    def _started(self, record: Record) -> None:
        self._start = (time.monotonic(), record["step"])
        self._steps_per_epoch = record["steps_per_epoch"]
        verb = f"Resuming at step {record['step']:,}:" if record["step"] else "Training"
        log.print(
            f"{verb} {self.settings.model}, {record['parameters']:,} parameters, "
            f"{record['words']:,} words, {record['examples']:,} examples "
            f"({self._steps_per_epoch:,} steps an epoch)."
        )
        if self.settings.preset == "auto" and not record["step"]:
            names = (*(("lora_rank",) if self.settings.decoder_only else _OF_THE_GRU), *_CHOSEN)
            chosen = (f"{name}={getattr(self.settings, name)}" for name in names)
            log.print(
                f"The preset auto chose {', '.join(chosen)}. "
                "It stops earlier if validation stops improving."
            )

    def _stepped(self, record: Record) -> None:
        step, last = record["step"], self.settings.max_steps
        # With no step limit the end is not known, so count down to the end of the epoch.
        goal = last or -(-step // self._steps_per_epoch) * self._steps_per_epoch
        pace = (time.monotonic() - self._start[0]) / max(1, step - self._start[1])
        left = f"{timedelta(seconds=round(min(pace * (goal - step), 1e12)))} left"
        where = f"step {step:,}/{last:,}, {left}" if last else f"step {step:,}, {left} in the epoch"
        self._bar.update(
            self._task, completed=step, description=f"{where}, loss {record['loss']:.2f}"
        )
        if time.monotonic() - self._printed_at > _SECONDS_BETWEEN_LINES:
            self._printed_at = time.monotonic()
            terms = [
                f"{name} {value:.2f}"
                for name, value in record.items()
                if isinstance(value, float) and name not in _NOT_LOSSES
            ]
            log.print(Text(f"{where}: {', '.join([*terms, *_usage(record)])}", "dim"))


def describe_validation(record: Record) -> str:
    parts = [
        f"score {record['score']:.2f}" + (" (best)" if record["best"] else ""),
        f"BLEU {record['bleu']:.2f}",
        f"Distinct-2 {record['distinct_2']:.3f}",
        *([f"answered {record['answered']:.0%}"] if "answered" in record else []),
        f"loss {record['nll_bound']:.2f}",
        *([f"KL {record['kl']:.2f}"] if "kl" in record else []),
        *_usage(record),
    ]
    return f"Validation at step {record['step']:,}: {', '.join(parts)}"


def _usage(record: Record) -> list[str]:
    if not record.keys() >= {"codewords_used", "code_perplexity"}:
        return []
    return [
        "codewords " + "/".join(str(count) for count in record["codewords_used"]),
        "perplexity " + "/".join(f"{value:.0f}" for value in record["code_perplexity"]),
    ]


def show_ending(job: Job) -> None:
    """Sample replies from the best checkpoint, and how to go on."""
    from pcvae.inputs.order import fixed_sample
    from pcvae.replies.responder import load

    responder = load(job.run)
    split = job.open_data().split("validation")
    out.print(f"\nReplies from the best checkpoint (step {responder.step:,}):")
    for context in map(split.context, fixed_sample(len(split), 4)):
        out.print(Text(f"\n  > {printable(shorten(context.turns[-1], 300))}", "dim"))
        known = context if responder.uses_facts else context._replace(facts=())
        out.print(f"  {printable(responder.reply(known, seed=0))}")
    for each in responder.book.learnt.rewordings:
        out.print(printable(f"\nIt now says {each.new!r}\n  in place of {each.old!r}"))
        for macro in responder.book.learnt.left_behind(each):
            out.print(printable(f"  The old amount is still in {macro.name}: {macro.text!r}"))
    out.print(f"\nChat with it:\n  pcvae chat {printable(shlex.quote(str(job.run)))}")
