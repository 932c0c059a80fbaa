"""A step's time and memory, for the paper's model and the default, on MultiWOZ and on ten times it.

python -m benchmarks.data_size MULTIWOZ_FOLDER
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.prepare import COPIES, multiply
from data_prep.prepare import prepare
from pcvae.bench.memory import footprint
from pcvae.bench.suite import Bench

# Ten times the data has more words worth keeping, and `auto` would give it a larger model.
MODELS: dict[str, dict[str, Any]] = {
    "paper": {"preset": "paper", "max_vocabulary": 6000},
    "default": {"embedding_size": 96, "hidden_size": 160, "batch_size": 64, "max_vocabulary": 2300},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="MultiWOZ 2.2, with train, dev and test folders")
    corpus = parser.parse_args().corpus
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for copies, source in ((1, corpus), (COPIES, multiply(corpus, scratch / "copies"))):
            prepare(source, data := scratch / f"data-{copies}")
            for model, choices in MODELS.items():
                figures = footprint(Bench({}, str(data), scratch, rounds=10).brief_job(choices))
                print(json.dumps({"copies": copies, "model": model, **figures}), flush=True)


if __name__ == "__main__":
    main()
