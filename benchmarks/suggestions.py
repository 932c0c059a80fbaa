"""How long a trained model takes for three suggestions, one test context at a time.

python -m benchmarks.suggestions RUN DATA [--contexts N]
"""

import argparse
import json
from functools import partial

import numpy as np
import torch

import pcvae
from data_prep.dataset import PreparedData
from pcvae.bench.timing import seconds
from pcvae.inputs.order import fixed_sample


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("data")
    parser.add_argument("--contexts", type=int, default=300)
    options = parser.parse_args()
    model, split = pcvae.load(options.run), PreparedData(options.data).split("test")
    contexts = map(split.context, fixed_sample(len(split), options.contexts))
    times = [seconds(partial(model.suggest, each), torch.device("cpu")) for each in contexts]
    median, slow = 1000 * np.percentile(times, [50, 95])
    print(json.dumps({"median_ms": median, "p95_ms": slow}))


if __name__ == "__main__":
    main()
