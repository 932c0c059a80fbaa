"""Time and peak memory of `pcvae prepare`, on MultiWOZ and on ten times as much.

python benchmarks/prepare.py MULTIWOZ_FOLDER
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

COPIES = 10
_PCVAE = (sys.executable, "-c", "from client.cli import main; main()")


def measure(source: Path, out: Path) -> dict[str, Any]:
    """The whole command, start-up included. Memory is summed over it and its workers."""
    command = [*_PCVAE, "prepare", str(source), "--out", str(out), "--json"]
    start, cpu_start, peak = time.perf_counter(), _cpu_seconds(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.2)
    seconds = time.perf_counter() - start
    if process.returncode:
        sys.exit(process.stderr.read().decode())
    report = json.loads((out / "manifest.json").read_text())["report"]
    return {
        "dialogues": report["dialogues"],
        "seconds": round(seconds, 1),
        "cpu_seconds": round(_cpu_seconds() - cpu_start, 1),
        "peak_mib": peak >> 20,
    }


def _cpu_seconds() -> float:
    """Of the child processes that have ended. Unlike wall time, it holds on a busy machine."""
    times = os.times()
    return times.children_user + times.children_system


def multiply(corpus: Path, folder: Path) -> Path:
    """Every utterance of a copy starts with the copy's number, so no two copies are alike."""
    for file in corpus.rglob("dialogues_*.json"):
        text = file.read_text(encoding="utf-8")
        (split := folder / file.parent.name).mkdir(parents=True, exist_ok=True)
        for copy in range(COPIES):
            marked = text.replace('"utterance": "', f'"utterance": "{copy} ')
            (split / f"{file.stem}{copy}.json").write_text(marked, encoding="utf-8")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="MultiWOZ 2.2, with train, dev and test folders")
    corpus = parser.parse_args().corpus
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        once = measure(corpus, scratch / "once")
        print(json.dumps({"copies": 1, **once}), flush=True)
        tenfold = measure(multiply(corpus, scratch / "copies"), scratch / "tenfold")
    ratios = {key: round(tenfold[key] / once[key], 2) for key in once}
    print(json.dumps({"copies": COPIES, **tenfold, "ratios": ratios}))


if __name__ == "__main__":
    main()
