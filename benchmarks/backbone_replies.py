"""The time of one reply to each of 50 test contexts, under a run's own decoding.

python -m benchmarks.backbone_replies RUN
"""

import argparse
import json
import time

import numpy as np
import torch

import pcvae
from data_prep.dataset import PreparedData
from pcvae.evaluation.eval_set import context_turns
from pcvae.inputs.order import fixed_sample


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    model = pcvae.load(parser.parse_args().run)
    split = PreparedData(model.checkpoint.data["location"]).split("test")
    model.reply("Hello.")
    seconds = []
    for number in fixed_sample(len(split), 50):
        turns, started = context_turns(split, number), time.perf_counter()
        model.reply(turns, seed=0)
        seconds.append(time.perf_counter() - started)
    times = dict(zip(("median", "p90", "max"), np.percentile(seconds, [50, 90, 100]), strict=True))
    setting = {"candidates": model.settings.candidates, "threads": torch.get_num_threads()}
    print(json.dumps(setting | times))


if __name__ == "__main__":
    main()
