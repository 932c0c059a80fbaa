"""A few training steps, and everything about them that two engines must agree on."""

from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import torch

from pcvae.models.build import first_model
from pcvae.training.engine import TorchEngine, TrainingState, learn
from pcvae.training.feed import batch_order, feed
from pcvae.workers import Workers


class Steps(NamedTuple):
    losses: list[dict[str, float]]  # each step's terms, over the global batch
    updated: list[bool]
    state: TrainingState

    def gradients(self):
        """After one update, Adam's first moment is a tenth of the clipped gradient."""
        assert self.state.updates == 1
        moments = self.state.moments.items()
        return {name: 10 * values for name, values in moments if name.endswith(".exp_avg")}

    def update_since(self, start):
        weights = self.state.weights.items()
        return {name: w - start.weights[name] for name, w in weights if w.is_floating_point()}


def with_settings(job, **changes):
    return replace(job, settings=job.settings.model_copy(update=changes))


def new_engine(job, workers, make_engine, dtype=torch.float32):
    model = first_model(job.settings, job.open_data(), None, print)
    examples = model.backbone.examples(job.open_data(), "train")
    return make_engine(model.to(dtype), workers), examples


def take_steps(
    job,
    count,
    workers=None,
    make_engine=TorchEngine,
    start=None,
    dtype=torch.float32,
    spoil=lambda loss, step: loss,
):
    """`count` steps of a new model, or from the state `start`."""
    workers, settings = workers or Workers(), job.settings
    engine, examples = new_engine(job, workers, make_engine, dtype)
    if start is not None:
        engine.load(start)
    order, losses, updated = batch_order(examples), [], []
    update = engine.update
    for parts in islice(feed(examples, order, workers, start.updates if start else 0), count):
        _, step = parts[-1]
        engine.update = lambda loss, rate, step=step: update(spoil(loss, step), rate)
        outcome, applied = learn(engine, parts, settings.learning_rate)
        terms = {name: values.sum() / step.batch_size for name, values in outcome.losses.items()}
        terms["total"] = outcome.total
        losses.append({name: workers.sum(term.detach()).item() for name, term in terms.items()})
        updated.append(applied)
    return Steps(losses, updated, engine.state())


def assert_identical(one, other):
    """Two states, bit for bit."""
    torch.testing.assert_close(one._asdict(), other._asdict(), rtol=0, atol=0, equal_nan=True)


def relative_error(values, reference):
    """Of all the tensors of two dictionaries, as one vector each."""
    assert values.keys() == reference.keys()
    errors = torch.cat([(values[name] - reference[name]).flatten() for name in reference])
    return (errors.norm() / torch.cat([v.flatten() for v in reference.values()]).norm()).item()
