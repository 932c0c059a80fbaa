"""Prepare MultiWOZ or SGD with a few of its training dialogues, and its whole held-out splits.

python -m benchmarks.few_dialogues FOLDER OUT [--dialogues N]
"""

import argparse
import json
import random
import shutil
import tempfile
from pathlib import Path

from data_prep.prepare import prepare


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="With train, dev and test folders")
    parser.add_argument("out")
    parser.add_argument("--dialogues", type=int, default=1000)
    arguments = parser.parse_args()
    files = sorted((arguments.corpus / "train").glob("dialogues_*.json"))
    dialogues = [dialogue for file in files for dialogue in json.loads(file.read_bytes())]
    with tempfile.TemporaryDirectory() as folder:
        for split in ("dev", "test"):
            shutil.copytree(arguments.corpus / split, Path(folder, split))
        Path(folder, "train").mkdir()
        few = random.Random(0).sample(dialogues, arguments.dialogues)
        Path(folder, "train", files[0].name).write_text(json.dumps(few))
        prepare(folder, arguments.out)


if __name__ == "__main__":
    main()
