"""The training loop's engine on DeepSpeed, at ZeRO stages 0 to 3. Imports no Ray."""

import logging
import os
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import deepspeed
import torch
from deepspeed import utils as shards
from torch import Tensor, nn
from torch.nn import functional as F

from pcvae.inputs.examples import Batch
from pcvae.models.build import restored_model
from pcvae.models.dialogue import DialogueModel, Outcome
from pcvae.models.latent import Step
from pcvae.training.engine import (
    MOMENTS,
    TrainingState,
    clip_if_finite,
    copy,
    evaluating,
    new_adam,
    set_rates,
    spoilt_if_not_finite,
)
from pcvae.workers import Workers

_LARGEST_BUCKET = 50_000_000


class DeepSpeedEngine:
    """Weights and moments stay in fp32; the backbone's own autocast does the bf16 arithmetic.
    For CPU workers on a host with a GPU, set DS_ACCELERATOR=cpu before importing this module."""

    def __init__(self, model: DialogueModel, workers: Workers) -> None:
        self.model, self.workers = model.to(workers.device).train(), workers
        self.stage, self.updates = model.settings.zero_stage, 0
        self.parameters = model.trainable()
        self.adam = new_adam(model)
        # DeepSpeed takes its card from this, and would spend a minute compiling that operator.
        os.environ["LOCAL_RANK"] = str(workers.device.index or 0)
        deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
        shards.logger.setLevel(logging.ERROR)
        self.deepspeed = deepspeed.initialize(
            model=model, optimizer=self.adam, config=_config(model, workers)
        )[0]
        self._create_moments()

    def forward(self, batch: Batch, step: Step) -> Outcome:
        return self.deepspeed(batch, step)

    def accumulate(self, loss: Tensor) -> None:
        self._backward(loss, is_last=False)
        self.deepspeed.step()  # which only counts

    def _backward(self, loss: Tensor, is_last: bool) -> None:
        self.deepspeed.set_gradient_accumulation_boundary(is_last)
        # DeepSpeed averages where a sum is wanted.
        self.deepspeed.backward(spoilt_if_not_finite(loss) * self.workers.size)

    def update(self, loss: Tensor, learning_rate: float) -> bool:
        self._backward(loss, is_last=True)
        set_rates(self.adam, self.model.settings, learning_rate, self.updates)
        # ZeRO clips and skips by itself. Stage 0 would apply a non-finite gradient.
        if not self.stage and not clip_if_finite(self.model):
            self.deepspeed.zero_grad()
            return False
        self.deepspeed.step()
        self.updates += (applied := self.deepspeed.was_step_applied())
        return applied

    def state(self) -> TrainingState:
        moments = {
            f"{name}.{moment}": copy(self._moment(parameter, moment))
            for name, parameter in self.parameters.items()
            for moment in (MOMENTS if self.updates else ())
        }
        return TrainingState(self._weights(), moments, self.updates)

    def load(self, state: TrainingState) -> None:
        with self._whole_parameters(modifier_rank=0):
            self.model.load_saved(state.weights)
        if self.stage:
            self.deepspeed.optimizer.refresh_fp32_params()
        self.updates = state.updates
        for held in self.adam.state.values():
            held["step"].fill_(state.updates)
        for name, parameter in self.parameters.items():
            for moment in MOMENTS:
                if state.updates:
                    values = state.moments[f"{name}.{moment}"]
                else:
                    values = torch.zeros_like(state.weights[name])
                self._set_moment(parameter, moment, values)

    def evaluating(self) -> AbstractContextManager[DialogueModel]:
        if self.stage < 3:
            return evaluating(self.model)
        # Under ZeRO-3 the workers must call modules in step, so a plain copy generates.
        plain = restored_model(self.model.backbone.spec, self._weights())
        return nullcontext(plain.to(self.workers.device))

    def close(self) -> None:
        self.deepspeed.destroy()  # its hooks would keep the model for ever

    def _weights(self) -> dict[str, Tensor]:
        with self._whole_parameters(modifier_rank=None):
            return {name: copy(values) for name, values in self.model.saved_state().items()}

    def _create_moments(self) -> None:
        """Adam makes them at its first step, but a checkpoint needs somewhere to go before."""
        zero = self.deepspeed.optimizer
        # Under ZeRO, Adam updates this worker's slice of all the parameters laid end to end.
        slices = [held for group in self.adam.param_groups for held in group["params"]]
        for held in zero.fp32_partitioned_groups_flat if self.stage == 3 else slices:
            step = torch.zeros((), dtype=torch.float32, device=held.device)
            self.adam.state[held] = {"step": step, **{m: torch.zeros_like(held) for m in MOMENTS}}
        if self.stage in (1, 2):
            zero._lazy_init_hp_params_optimizer_state()

    def _moment(self, parameter: nn.Parameter, moment: str) -> Tensor:
        if self.stage == 0:
            return self.adam.state[parameter][moment]
        return shards.safe_get_full_optimizer_state(parameter, moment)

    def _set_moment(self, parameter: nn.Parameter, moment: str, values: Tensor) -> None:
        if self.stage == 0:
            self.adam.state[parameter][moment].copy_(values)
        elif self.stage < 3:
            shards.safe_set_full_optimizer_state(parameter, values, moment)
        else:
            # DeepSpeed's own setter fails on a size that the workers do not divide.
            padded = F.pad(values.flatten(), (0, -values.numel() % self.workers.size))
            own = padded.view(self.workers.size, -1)[self.workers.rank]
            shards.safe_set_local_optimizer_state(parameter, own, moment)

    def _whole_parameters(self, modifier_rank: int | None) -> Any:
        names = self.model.saved_state().keys()
        saved = [values for name, values in self.model.named_parameters() if name in names]
        return deepspeed.zero.GatheredParameters(saved, modifier_rank, enabled=self.stage == 3)


def _config(model: DialogueModel, workers: Workers) -> dict[str, Any]:
    settings = model.settings
    # A card sends the first gradients while it computes the rest. A CPU would have to stop
    # computing to send them, so there one bucket holds them all. The default reserves 2 GB.
    overlaps = workers.device.type == "cuda" and workers.size > 1
    bucket = min(_LARGEST_BUCKET, sum(p.numel() + 1024 for p in model.trainable().values()))
    return {
        "train_micro_batch_size_per_gpu": 1,  # only for DeepSpeed's counters: the loop batches
        "gradient_clipping": settings.clip_norm if settings.zero_stage else 0.0,
        "timers": {"throughput": {"enabled": False}},
        "zero_optimization": {
            "stage": settings.zero_stage,
            "reduce_bucket_size": bucket // 4 if overlaps else bucket,
            "overlap_comm": overlaps,
            # Before stage 3, scattering is an all-reduce too, with two more copies of the bucket.
            "reduce_scatter": workers.device.type == "cuda" or settings.zero_stage == 3,
            # The defaults keep up to a billion gathered weights, which is all of most models.
            "stage3_param_persistence_threshold": 0,
            "stage3_max_reuse_distance": 0,
            # This bounds fetching ahead; the prefetch bucket is refilled at each layer.
            "stage3_max_live_parameters": bucket // 10,
        },
    }
