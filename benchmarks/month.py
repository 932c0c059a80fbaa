"""A month of new logs in which one reply was reworded, learnt on top of a trained run.

python -m benchmarks.month RUN DATA FOLDER [--set KEY=VALUE]...

The month is the validation split of DATA, on which RUN was not trained.
"""

import argparse
import json
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pcvae
from data_prep.context import Context
from data_prep.dataset import PreparedData, Split
from data_prep.feedback import is_same
from data_prep.prepare import prepare
from pcvae.inputs.order import fixed_sample
from pcvae.recipes.resolve import parse_assignments
from pcvae.training.job import make_job
from pcvae.training.loop import Trainer

OLD = re.compile(r"^Your current balance is (.+) in credit\.$")
NEW = r"The funds available to you come to \1, as of today."


def messages(context: Context) -> Iterator[dict[str, Any]]:
    for at in range(len(context.turns) + 1):
        found = (each.value for each in context.facts if each.position == at)
        yield from ({"role": "tool", "content": json.dumps(value)} for value in found)
        if at < len(context.turns):
            yield {"role": context.speakers[at], "content": context.turns[at]}


def reworded(context: Context, change: Callable[[str], str]) -> Context:
    return context._replace(turns=tuple(map(change, context.turns)))


def write_logs(split: Split, file: Path, change: Callable[[str], str]) -> None:
    dialogues = (reworded(split.dialogue(n), change) for n in split.dialogue_starts().tolist())
    file.write_text("".join(json.dumps({"messages": [*messages(d)]}) + "\n" for d in dialogues))


def share_exact(model: pcvae.Responder, contexts: list[Context], wanted: list[str]) -> float:
    replies = model.reply_batch(contexts, seed=0)
    return round(sum(map(is_same, replies, wanted)) / len(wanted), 4)


def main() -> None:
    parser = argparse.ArgumentParser()
    for name in ("run", "data", "folder"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--contexts", type=int)
    parser.add_argument("--split", default="test")
    parser.add_argument("--no-parent", action="store_true", help="Do not score RUN itself.")
    given = parser.parse_args()
    data, folder = PreparedData(given.data), given.folder

    def change(text: str) -> str:
        return OLD.sub(NEW, text)

    folder.mkdir(parents=True)
    write_logs(data.split("validation"), folder / "month.jsonl", change)
    report = prepare(folder / "month.jsonl", folder / "data")
    started = time.perf_counter()
    job = make_job(parse_assignments(given.set), folder / "data", folder / "run", given.run)
    Trainer(job).train()
    print(json.dumps({"dialogues": report["dialogues"], "seconds": time.perf_counter() - started}))

    test = data.split(given.split)
    true = {n: test.references(n)[0] for n in fixed_sample(len(test), given.contexts)}
    cases = [n for n in true if OLD.match(true[n])]
    others = [n for n in true if not OLD.match(true[n])]
    for run in [folder / "run", *[given.run] * (not given.no_parent)]:
        model, wording = pcvae.load(run), str if run == given.run else change
        scores = {
            name: share_exact(model, [*map(test.context, own)], [wording(true[n]) for n in own])
            for name, own in (("its_cases", cases), ("exact", others))
        }
        counts = {"cases": len(cases), "others": len(others), "words": len(model.vocabulary)}
        rewordings = model.book.learnt.rewordings
        print(json.dumps({"run": str(run), **scores, **counts, "rewordings": rewordings}))


if __name__ == "__main__":
    main()
