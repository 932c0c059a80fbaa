"""Validation loss against training time, for batches of whole dialogues and of single examples.

python -m benchmarks.batches DATA [--seconds N] [--set KEY=VALUE ...]
"""

import argparse
import json
import tempfile
import time

from pcvae.bench.training import tuned_step
from pcvae.recipes.resolve import parse_assignments
from pcvae.training.job import make_job
from pcvae.training.loop import Trainer
from pcvae.training.validation import validate

WAYS = {
    "whole dialogues": {},
    "windows of three turns": {"batch_by_dialogue": False, "context_turns": 3},
    "single examples": {"batch_by_dialogue": False},
}
_READINGS = 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--seconds", type=float, default=240, help="Of processor time, for each.")
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    common = {"device": "cpu", "candidates": 1, **parse_assignments(options.set)}
    for way, choices in WAYS.items():
        with tempfile.TemporaryDirectory() as run:
            trainer = Trainer(make_job(common | choices, options.data, run))
        step, spent = tuned_step(trainer), 0.0
        for reading in range(1, _READINGS + 1):
            while spent < options.seconds * reading / _READINGS:
                started = time.process_time()
                step()
                spent += time.process_time() - started
            with trainer.engine.evaluating() as model:
                loss = validate(model, trainer.held_out, trainer.workers).figures["nll_bound"]
            figures = {"seconds": round(spent), "steps": trainer.progress.step, "nll_bound": loss}
            print(json.dumps({"way": way, **figures}), flush=True)


if __name__ == "__main__":
    main()
