"""One small study, and what it leaves."""

import csv
import json

STUDY = """
settings: {preset: tiny, max_steps: 4, validate_every: 2, max_reply_tokens: 5, device: cpu}
evaluation: {limit: 12, probe_limit: 4, samples: 2, self_chat_turns: 2}
seeds: 2
rows:
  Plain: {model: seq2seq}
  "=A|*b* $x^$": {model: pcvae}
  Acts: {model: kgcvae}
  PBT: {model: pcvae, population: 2}
replies: true
published:
  - {source: Someone, header: ["", BLEU], rows: [[Theirs, 99.9]]}
"""
ODD = "=A|*b* $x^$"


def arguments(folder, data, *more):
    (folder / "mine.yaml").write_text(STUDY)
    study = ["study", folder / "mine.yaml", "--data", data, "--out", folder / "out"]
    return [*map(str, study), "--workers", "0", *more]


def cell_files(folder):
    return {file.name: file.read_bytes() for file in (folder / "out" / "cells").glob("model-*")}


def scores(folder):
    return {name: json.loads(content)["scores"] for name, content in cell_files(folder).items()}


def table(folder):
    with open(folder / "out" / "mine-data.csv") as file:
        return {row["system"]: row for row in csv.DictReader(file)}
