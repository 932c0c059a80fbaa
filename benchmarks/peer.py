"""Training speed beside eole's, on the same examples, sizes, precision and threads.

python -m benchmarks.peer DATA [--environment DIR] [--steps N] [--rounds N]
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import torch
import yaml

from pcvae.bench.training import tuned_step
from pcvae.inputs.examples import Examples
from pcvae.training.job import plan
from pcvae.training.loop import Trainer

_WARM_UP = 5
_PAPER = {"preset": "paper", "model": "seq2seq", "device": "cpu"}
_WHOLE_DIALOGUES = {"context_turns": 100, "context_tokens": 512, "batch_by_dialogue": True}
OURS: dict[str, dict[str, Any]] = {
    "ours": {},
    "ours, attention": {"attention": True},
    "ours, attention, whole dialogues": {"attention": True, **_WHOLE_DIALOGUES},
}


def install(environment: Path) -> Path:
    eole = environment / "bin" / "eole"
    if not eole.exists():
        venv.create(environment, with_pip=True)
        wanted = ["eole==0.6.4", "aiohttp", f"torch=={torch.__version__.partition('+')[0]}"]
        pip = [environment / "bin" / "pip", "install", "--quiet", *wanted]
        subprocess.run(pip, check=True, stdout=sys.stderr)
    # Without attention its decoder's output is not contiguous, and `view` fails.
    (loss,) = environment.glob("lib/*/site-packages/eole/utils/loss.py")
    loss.write_text(
        loss.read_text().replace("_v.view(-1, _v.size(2))", "_v.reshape(-1, _v.size(2))")
    )
    return eole


def write_corpus(examples: Examples, folder: Path) -> None:
    """Our own word ids as words, so that both have the same tokens and the same vocabulary."""

    def lines(read: Callable[[int], Any], end: int | None) -> str:
        rows = (read(number)[:end] for number in range(len(examples)))
        return "".join(" ".join(f"w{id}" for id in row) + "\n" for row in rows)

    (folder / "train.src").write_text(lines(examples.context, None))
    (folder / "train.tgt").write_text(lines(examples.reply, -1))  # eole adds the end token
    ids = range(4, len(examples.vocabulary))  # and four special tokens
    (folder / "vocab.txt").write_text("".join(f"w{id}\t1\n" for id in ids))


def eole_config(examples: Examples, attention: bool, steps: int) -> dict[str, Any]:
    settings = examples.settings
    return {
        "seed": 1,
        "report_every": _WARM_UP,
        "src_vocab": "vocab.txt",
        "share_vocab": True,
        "data": {"corpus_1": {"path_src": "train.src", "path_tgt": "train.tgt"}},
        "model": {
            "architecture": "rnn",
            "rnn_type": "GRU",
            "layers": settings.gru_layers,
            "hidden_size": settings.hidden_size,
            "input_feed": 0,  # its default loops over tokens, which would flatter us
            "embeddings": {
                "word_vec_size": settings.embedding_size,
                "position_encoding_type": None,
            },
            "decoder": {"global_attention": "general" if attention else None},
        },
        "training": {
            "model_path": "model",
            "compute_dtype": "fp32",
            "self_attn_backend": "pytorch",
            "optim": "adam",
            "learning_rate": settings.learning_rate,
            "batch_type": "sents",
            "batch_size": settings.batch_size,
            "dropout": [0.0],
            "num_workers": 0,
            "train_steps": _WARM_UP + steps,
        },
    }


def eole_rate(eole: Path, folder: Path, config: dict[str, Any]) -> float:
    """Examples a second between its first and its last report."""
    (folder / "eole.yaml").write_text(yaml.safe_dump(config))
    threads = {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    reports, log = [], []
    with subprocess.Popen(
        [eole, "train", "-config", "eole.yaml"],
        cwd=folder,
        env=os.environ | threads,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        for line in process.stdout or ():
            log.append(line)
            if found := re.search(r"Step .* sents: *(\d+)", line):
                reports.append((time.perf_counter(), int(found[1])))
    if process.returncode:
        sys.exit("".join(log))
    return sum(count for _, count in reports[1:]) / (reports[-1][0] - reports[0][0])


def our_rate(trainer: Trainer, steps: int) -> float:
    step = tuned_step(trainer)
    for _ in range(_WARM_UP):
        step()
    started = time.perf_counter()
    for _ in range(steps):
        step()
    return steps * trainer.order.batch_size / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--environment", type=Path, default=Path(".tools/eole"))
    parser.add_argument("--steps", type=int, default=50, help="A multiple of 5.")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    eole = install(options.environment.absolute())
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        trainers = {
            name: Trainer(plan(_PAPER | choices, options.data, tempfile.mkdtemp(dir=folder)))
            for name, choices in OURS.items()
        }
        examples = trainers["ours"].examples
        write_corpus(examples, folder)
        contenders = {
            name: partial(eole_rate, eole, folder, eole_config(examples, attention, options.steps))
            for name, attention in (("eole", False), ("eole, attention", True))
        } | {name: partial(our_rate, each, options.steps) for name, each in trainers.items()}
        rates = [{name: run() for name, run in contenders.items()} for _ in range(options.rounds)]
    for name in contenders:
        each = [round(rate[name], 1) for rate in rates]
        size = {"parameters": trainers[name].parameters} if name in trainers else {}
        print(
            json.dumps({"name": name, "examples_per_second": median(each), "rounds": each} | size)
        )


if __name__ == "__main__":
    main()
