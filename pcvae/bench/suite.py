"""Every measurement that needs no cluster."""

import platform
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import torch

from pcvae.bench.memory import footprint
from pcvae.bench.replies import reply_times, suggestions_ms
from pcvae.bench.training import compare, component_ms, loader_rate
from pcvae.devices import choose_device
from pcvae.errors import SettingsError
from pcvae.inputs.examples import Examples
from pcvae.recipes.resolve import resolve
from pcvae.replies.responder import load
from pcvae.training.job import Job, make_job
from pcvae.training.loop import Trainer
from pcvae.workers import Workers


@dataclass(frozen=True)
class Bench:
    choices: Mapping[str, Any]
    data: str | None
    scratch: Path
    rounds: int

    def job(self, model: str = "pcvae") -> Job:
        if self.choices.get("backbone") or resolve(self.choices).attention:
            raise SettingsError(
                "This benchmark measures the paper's GRU. Leave out the backbone and attention."
            )
        return self.brief_job({**self.choices, "model": model})

    def default_job(self) -> Job:
        """The default model takes only the device and the precision."""
        choices = {k: v for k, v in self.choices.items() if k in ("device", "precision")}
        return self.brief_job(choices)

    def brief_job(self, choices: Mapping[str, Any]) -> Job:
        """A run of a warm-up step and `rounds` more, each with its own record."""
        brief = {"max_steps": self.rounds + 1, "log_every": 1, "validation_size": 2}
        return make_job({**choices, **brief}, self.data, mkdtemp(dir=self.scratch))

    def measure(self, announce: Callable[[str], None]) -> dict[str, Any]:
        job = self.job()
        device, data = choose_device(job.settings.device), job.open_data()

        announce("Measuring memory in a new process.")
        memory = footprint(job)

        announce("Timing replies.")
        responder = load(job.run, str(device))
        split = "test" if len(data.split("test")) else "validation"
        examples = Examples(data, split, responder.vocabulary, job.settings)
        replies = reply_times(responder, examples)

        announce("Timing the default model.")
        default = self.default_job()
        loader = loader_rate(Trainer(self.default_job()))
        default_model = footprint(default) | {"loader_examples_per_second": loader}
        default_model["suggestions_ms"] = suggestions_ms(
            load(default.run, str(device)), examples, replies["reply_tokens"]
        )

        announce("Timing the plain and tuned training steps, in turn.")
        seq2seq, pcvae = (Trainer(self.job(name), Workers(device)) for name in ("seq2seq", "pcvae"))
        return {
            "device": torch.cuda.get_device_name() if device.type == "cuda" else platform.machine(),
            "threads": torch.get_num_threads(),
            "torch": torch.__version__,
            "preset": job.settings.preset,
            "precision": job.settings.precision,
            "batch_size": pcvae.order.batch_size,
            "words": len(pcvae.vocabulary),
            **compare(seq2seq, pcvae, self.rounds),
            "component_ms": component_ms(pcvae, self.rounds),
            "memory": memory,
            **replies,
            "default_model": default_model,
        }
