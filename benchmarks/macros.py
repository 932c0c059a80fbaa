"""What a large file of macros adds to three suggestions, measured in turn with none.

python -m benchmarks.macros RUN DATA [--macros N] [--contexts N]
"""

import argparse
import json
import random
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch

import pcvae
from data_prep.dataset import PreparedData
from pcvae.bench.timing import seconds
from pcvae.inputs.order import fixed_sample
from pcvae.macros.file import MacroFile
from pcvae.macros.macro import Macro


def invented(count: int, learnt: list[Macro], examples: int) -> list[Macro]:
    """The learnt ones, and new ones from their words."""
    rng = random.Random(0)
    words = sorted({word for each in learnt for word in each.text.split() if word.isalpha()})

    def text() -> str:
        return " ".join(rng.choices(words, k=8))

    new = range(count - len(learnt))
    added = [Macro(f"new-{n}", text(), {}, None, [text() for _ in range(examples)]) for n in new]
    return [*learnt, *added][:count]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("data")
    parser.add_argument("--macros", type=int, default=2000)
    parser.add_argument("--contexts", type=int, default=200)
    options = parser.parse_args()
    models, split = {"no file": pcvae.load(options.run)}, PreparedData(options.data).split("test")
    loading = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, examples in ("no examples", 0), ("three examples each", 3):
            macros = invented(options.macros, models["no file"].macros, examples)
            (file := Path(folder, name)).write_text(MacroFile().written(macros), encoding="utf-8")
            start = time.perf_counter()
            models[name] = pcvae.load(options.run, macros=file)
            loading[name] = time.perf_counter() - start
        times = [
            [seconds(partial(m.suggest, context), torch.device("cpu")) for m in models.values()]
            for context in map(split.context, fixed_sample(len(split), options.contexts))
        ]
    medians = dict(zip(models, 1000 * np.median(times, 0), strict=True))
    print(json.dumps({"median_ms": medians, "load_seconds": loading}))


if __name__ == "__main__":
    main()
