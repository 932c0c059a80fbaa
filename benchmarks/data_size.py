"""A PCVAE step's time and memory at the paper's sizes, on MultiWOZ and on ten times as much.

python -m benchmarks.data_size MULTIWOZ_FOLDER
"""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks.prepare import COPIES, multiply
from data_prep.prepare import prepare
from pcvae.bench.memory import footprint
from pcvae.bench.suite import Bench

# Ten times the data has more words that occur often enough to keep.
_CHOICES = {"preset": "paper", "max_vocabulary": 6000}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="MultiWOZ 2.2, with train, dev and test folders")
    corpus = parser.parse_args().corpus
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for copies, source in ((1, corpus), (COPIES, multiply(corpus, scratch / "copies"))):
            prepare(source, data := scratch / f"data-{copies}")
            figures = footprint(Bench(_CHOICES, str(data), scratch, rounds=10).job())
            print(json.dumps({"copies": copies, **figures}), flush=True)


if __name__ == "__main__":
    main()
