"""Adapters on a decoder-only model, beside stock `transformers` with peft on the same dialogues.

python -m benchmarks.lora DATA [--backbone NAME] [--steps N]

Each way of training has a process of its own, so that its peak memory is its own.
"""

import argparse
import json
import resource
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from multiprocessing import get_context
from typing import Any

import numpy as np
import torch

from pcvae.backbones.pieces import OFFSET
from pcvae.bench.timing import alternate
from pcvae.inputs.order import fixed_sample
from pcvae.models.build import ready_to_reply, restored_model
from pcvae.replies.propose import generate
from pcvae.training.feed import feed
from pcvae.training.job import make_job
from pcvae.training.loop import Trainer

WAYS = ("ours, plain", "stock, whole dialogues", "ours, plans", "stock, one example a reply")
_REPLY_TOKENS = 20
_IGNORED = -100


def new_trainer(
    options: argparse.Namespace, plans: bool, run: str, precision: str = "fp32"
) -> Trainer:
    choices = {"backbone": options.backbone, "precision": precision, "device": "cpu"}
    return Trainer(make_job(choices | ({"model": "pcvae"} if plans else {}), options.data, run))


def stock_model(name: str) -> Any:
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(name, dtype="float32")


def stock_rows(trainer: Any, steps: int, whole: bool) -> Iterator[tuple[Any, Any, int]]:
    """Tokens, labels and the count of replies. One row at a time has no padding to pay for."""
    examples, their_ids = trainer.examples, trainer.model.backbone.their_ids
    numbers = sorted(int(n) for step in range(steps) for n in trainer.order[step])
    groups = [[n] for n in numbers]
    if whole:
        bounds = np.append(examples.split.dialogue_starts(), len(examples))
        dialogues = np.unique(bounds.searchsorted(numbers, "right"))
        groups = [[*range(bounds[d - 1], bounds[d])] for d in dialogues]
    for group in groups if whole else groups[::4]:
        ids = their_ids(torch.tensor([*examples.context(group[-1]), *examples.reply(group[-1])]))
        labels = torch.full_like(ids, _IGNORED)
        for reply in (their_ids(torch.tensor(examples.reply(n))) for n in group):
            for start in (ids.unfold(0, len(reply), 1) == reply).all(1).nonzero()[:, 0]:
                labels[start : start + len(reply)] = reply
        yield ids[None], labels[None], len(group)


def train(way: str, options: argparse.Namespace) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as run:
        trainer = new_trainer(options, "plans" in way, run)
    if way.startswith("ours"):
        replies, started = options.steps * trainer.order.batch_size, time.perf_counter()
        for parts in islice(
            feed(trainer.examples, trainer.order, trainer.workers, 0), options.steps
        ):
            trainer.take_step(parts)
    else:
        from peft import LoraConfig, get_peft_model

        rows = list(stock_rows(trainer, options.steps, "whole" in way))
        del trainer
        lora = LoraConfig(r=16, lora_alpha=32, target_modules="all-linear")
        model = get_peft_model(stock_model(options.backbone), lora).train()
        adam = torch.optim.Adam((p for p in model.parameters() if p.requires_grad), fused=True)
        replies, started = sum(count for *_, count in rows), time.perf_counter()
        for ids, labels, _ in rows:
            model(ids, labels=labels, use_cache=False).loss.backward()
        for _ in range(options.steps):
            adam.step()
    return {
        "replies_per_second": replies / (time.perf_counter() - started),
        "peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
    }


def reply_seconds(options: argparse.Namespace, plans: bool) -> dict[str, float]:
    """The candidates from which three suggestions are picked, against one reply."""
    with tempfile.TemporaryDirectory() as run:
        trainer = new_trainer(options, plans, run, "auto")
    ours = restored_model(trainer.model.backbone.spec, trainer.engine.state().weights)
    ready_to_reply(ours, torch.device("cpu"))
    stock, examples = stock_model(options.backbone), trainer.held_out
    decoding = trainer.settings.decoding().model_copy(update={"max_reply_tokens": _REPLY_TOKENS})
    numbers = fixed_sample(len(examples), 4)

    def suggest() -> None:
        for number in numbers:
            generate(ours, [examples.split.context(number)], decoding, 0)

    def one_reply() -> None:
        for number in numbers:
            ids = torch.tensor(examples.context(number) - OFFSET)[None]
            stock.generate(ids, do_sample=False, max_new_tokens=_REPLY_TOKENS)

    times = alternate({"ours": suggest, "stock": one_reply}, 1, torch.device("cpu"))
    return {name: seconds / len(numbers) for name, seconds in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--backbone", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--steps", type=int, default=4)
    options = parser.parse_args()
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for way in WAYS if options.steps else ():
            print(json.dumps({"way": way, **pool.submit(train, way, options).result()}), flush=True)
    for plans in (False, True):
        print(json.dumps({"plans": plans, "reply_seconds": reply_seconds(options, plans)}))


if __name__ == "__main__":
    main()
