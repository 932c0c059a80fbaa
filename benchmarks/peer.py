"""Training speed beside eole's, on the same examples, sizes, precision and threads.

python -m benchmarks.peer DATA [--only CASE ...] [--environment DIR] [--steps N] [--rounds N]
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
from collections.abc import Iterable
from pathlib import Path
from statistics import median
from typing import Any

import torch
import yaml

from pcvae.backbones.copying.batch import CopyExamples
from pcvae.backbones.copying.segments import Dialogue
from pcvae.bench.training import tuned_step
from pcvae.inputs.examples import Examples
from pcvae.inputs.order import fixed_sample
from pcvae.training.job import make_job
from pcvae.training.loop import Trainer

_WARM_UP = 5
_SAMPLE = 20_000
_PAPER = {"preset": "paper", "model": "seq2seq"}
_WHOLE_DIALOGUES = {"context_turns": 100, "context_tokens": 512, "batch_by_dialogue": True}
CASES: dict[str, dict[str, Any]] = {
    "plain": _PAPER,
    "attention": _PAPER | {"attention": True},
    "dialogues": _PAPER | {"attention": True, **_WHOLE_DIALOGUES},
    "default": {},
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


def source_ids(examples: Examples, number: int) -> Iterable[int]:
    """The tokens that our model reads before this reply."""
    if not isinstance(examples, CopyExamples):
        return examples.context(number)
    context = examples.split.context(number)
    prompt = Dialogue(context, examples.settings, examples.vocabulary).prompt(len(context.turns))
    return (examples.vocabulary.output_id(token) for part in prompt for token in part.tokens)


def write_corpus(examples: Examples, folder: Path) -> None:
    """Our own word ids as words, so that both have the same tokens and the same vocabulary."""
    numbers = fixed_sample(len(examples), _SAMPLE)
    files = {
        "train.src": (source_ids(examples, number) for number in numbers),
        "train.tgt": (examples.reply(number)[:-1] for number in numbers),  # eole adds the end
    }
    for name, rows in files.items():
        (folder / name).write_text("".join(" ".join(f"w{id}" for id in row) + "\n" for row in rows))
    ids = range(4, len(examples.vocabulary))  # eole adds four special tokens
    (folder / "vocab.txt").write_text("".join(f"w{id}\t1\n" for id in ids))


def eole_config(examples: Examples, steps: int) -> dict[str, Any]:
    settings = examples.settings
    return {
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
            "decoder": {"global_attention": "general" if settings.attention else None},
        },
        "training": {
            "model_path": "model",
            "compute_dtype": "fp32",
            "self_attn_backend": "pytorch",
            "optim": "adam",
            "learning_rate": settings.learning_rate,
            "batch_type": "sents",
            "batch_size": settings.batch_size,
            "bucket_size": 4 * _SAMPLE,  # what it sorts by length; a small one would slow it
            "dropout": [0.0],
            "num_workers": 0,
            "train_steps": _WARM_UP + steps,
        },
    }


def eole_rate(eole: Path, folder: Path, config: dict[str, Any]) -> float:
    """Examples a second, from the times of its reports."""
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
    (started, _), *timed = reports
    return sum(count for _, count in timed) / (timed[-1][0] - started)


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
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--environment", type=Path, default=Path(".tools/eole"))
    parser.add_argument("--steps", type=int, default=50, help="A multiple of 5.")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    eole, steps = install(options.environment.absolute()), options.steps
    for case in options.only:
        with tempfile.TemporaryDirectory() as scratch:
            folder, choices = Path(scratch), CASES[case] | {"device": "cpu", "precision": "fp32"}
            trainer = Trainer(make_job(choices, options.data, str(folder / "run")))
            write_corpus(trainer.examples, folder)
            config = eole_config(trainer.examples, steps)
            rounds = [
                (eole_rate(eole, folder, config | {"seed": seed}), our_rate(trainer, steps))
                for seed in range(1, options.rounds + 1)
            ]
        theirs, ours = map(median, zip(*rounds, strict=True))
        figures = {"eole": theirs, "ours": ours, "ratio": ours / theirs, "rounds": rounds}
        print(json.dumps({"case": case, **figures}), flush=True)


if __name__ == "__main__":
    main()
