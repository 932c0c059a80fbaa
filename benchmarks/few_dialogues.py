"""Prepare MultiWOZ with 1,000 of its training dialogues, and its whole held-out splits.

python -m benchmarks.few_dialogues MULTIWOZ_FOLDER OUT
"""

import argparse
import json
import random
import shutil
import tempfile
from pathlib import Path

from data_prep.prepare import prepare

_DIALOGUES = 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="MultiWOZ 2.2, with train, dev and test folders")
    parser.add_argument("out")
    arguments = parser.parse_args()
    files = sorted((arguments.corpus / "train").glob("dialogues_*.json"))
    dialogues = [dialogue for file in files for dialogue in json.loads(file.read_bytes())]
    with tempfile.TemporaryDirectory() as folder:
        for split in ("dev", "test"):
            shutil.copytree(arguments.corpus / split, Path(folder, split))
        Path(folder, "train").mkdir()
        few = random.Random(0).sample(dialogues, _DIALOGUES)
        Path(folder, "train", files[0].name).write_text(json.dumps(few))
        prepare(folder, arguments.out)


if __name__ == "__main__":
    main()
