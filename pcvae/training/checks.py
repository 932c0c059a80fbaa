"""Learning a run's checks and confidence: before its first step, or for a run that has none."""

from contextlib import suppress

from data_prep.dataset import PreparedData, Split
from pcvae.backbones.spec import load_spec
from pcvae.errors import DamagedError
from pcvae.grounding.checks import learnt_checks
from pcvae.inputs.order import fixed_sample
from pcvae.models.build import restored_model
from pcvae.replies.confidence import Confidence
from pcvae.replies.verify import Verifier
from pcvae.runs.checkpoint import CHECKS
from pcvae.runs.run import Run
from pcvae.settings.fields import Settings
from pcvae.training.job import Job
from pcvae.training.validation import validate
from pcvae.workers import Workers

_KNOWN_TURNS = 50_000


def learnt_verifier(data: PreparedData, settings: Settings) -> Verifier:
    known, held_out = (_answered_turns(data.split(name)) for name in ("train", "validation"))
    checks = learnt_checks(data, settings.fact_tokens > 0)
    return Verifier(checks, Confidence.learn(known, held_out))


def add_checks(job: Job) -> None:
    """The weights stay as they are. A damaged checkpoint is left for the run to set aside."""
    data = job.open_data()
    verifier = learnt_verifier(data, job.settings)
    for saved in [each for each in Run(job.run).checkpoints() if CHECKS not in each.files]:
        with suppress(DamagedError):
            files = saved.read_all()
            model = restored_model(load_spec(saved), saved.tensors())
            held_out = model.backbone.examples(data, "validation")
            files |= validate(model, held_out, Workers(), verifier).verifier.files()
            saved.copy(saved.location, files, staged=True)


def _answered_turns(split: Split) -> list[str]:
    return [split.text(split.window(n).reply - 1) for n in fixed_sample(len(split), _KNOWN_TURNS)]
