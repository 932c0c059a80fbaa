"""A simulation: what 1,000 pieces of feedback do to the share of first suggestions that are sent.

python -m benchmarks.feedback DATA FOLDER [--split S] [--arms NAME...]

Each of the commonest replies of DATA gets three wordings, which the logs use alike. The simulated
agents now prefer one, send another half the time, and never send the third.
"""

import argparse
import json
import random
from collections import Counter
from pathlib import Path
from typing import Any

import pcvae
from benchmarks.month import messages, reworded, write_logs
from data_prep.dataset import PreparedData, Split
from data_prep.prepare import prepare
from pcvae.inputs.order import fixed_sample
from pcvae.training.job import make_job
from pcvae.training.loop import Trainer

PIECES, CONTEXTS, VARIED = 1000, 1500, 40
FORMS = ("{}", "Certainly. {}", "{} Thank you for bearing with me.")
# Whether it learns the feedback or only the replies that were sent, and its settings.
ARMS: dict[str, tuple[str, dict[str, Any]]] = {
    "default": ("feedback", {}),
    "plain": ("sent", {"replay": 0, "rewordings": False, "learning_rate": 1e-3, "effort": 4}),
}


class Agents:
    def __init__(self, train: Split) -> None:
        counts = Counter(train.references(n)[0] for n in range(len(train)))
        self.rng = random.Random(0)
        self.wordings = {
            text: [form.format(text) for form in self.rng.sample(FORMS, 3)]
            for text, _ in counts.most_common(VARIED)
        }

    def as_logged(self, text: str) -> str:
        return self.rng.choice(self.wordings.get(text, [text]))

    def send(self, true: str, offered: list[str]) -> str | None:
        """One time in five, an agent who has nothing to edit sends nothing through the tool."""
        preferred, *others = self.wordings.get(true, [true])
        if others and offered[:1] == others[:1] and self.rng.random() < 0.5:
            return others[0]
        is_useless = {preferred, *others}.isdisjoint(offered)
        return None if is_useless and self.rng.random() < 0.2 else preferred


def offers(run: Path, contexts: list[Any]) -> list[list[str]]:
    return [[each.reply for each in own] for own in pcvae.load(run).suggest_batch(contexts)]


def write_feedback(run: Path, split: Split, agents: Agents, folder: Path) -> None:
    """Conversations go on in the words that were sent."""
    model, records, said = pcvae.load(run), [], {}
    for number in range(PIECES):
        context, (first, reply, _) = split.context(number), split.window(number)
        turns = tuple(said.get(first + at, text) for at, text in enumerate(context.turns))
        context, true = context._replace(turns=turns), split.references(number)[0]
        offered = [each.reply for each in model.suggest(context)]
        said[reply] = (sent := agents.send(true, offered)) or true
        records.append({"messages": [*messages(context)], "offered": offered, "sent": sent})
    plain = (record | {"offered": []} for record in records)
    for name, own in ("feedback", records), ("sent", plain):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(each) + "\n" for each in own))
        prepare(folder / f"{name}.jsonl", folder / name)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--arms", nargs="+", default=["parent", *ARMS])
    given = parser.parse_args()
    data, folder = PreparedData(given.data), given.folder
    agents = Agents(data.split("train"))
    if not folder.exists():
        folder.mkdir(parents=True)
        write_logs(data.split("train"), folder / "logs.jsonl", agents.as_logged)
        prepare(folder / "logs.jsonl", folder / "logs")
        choices = {"max_steps": 1000, "decay_steps": 1000, "validate_every": 1000}
        Trainer(make_job(choices, folder / "logs", folder / "parent")).train()
        write_feedback(folder / "parent", data.split("validation"), agents, folder)

    test = data.split(given.split)
    numbers = fixed_sample(len(test), CONTEXTS)
    for arm in given.arms:
        if arm != "parent" and not (folder / arm).exists():
            source, choices = ARMS[arm]
            Trainer(make_job(choices, folder / source, folder / arm, folder / "parent")).train()
        agents.rng.seed(1)
        contexts = [reworded(test.context(n), agents.as_logged) for n in numbers]
        pairs = zip(numbers, offers(folder / arm, contexts), strict=True)
        sent = [agents.send(test.references(n)[0], own) == own[0] for n, own in pairs if own]
        shares = {"answered": len(sent) / len(numbers), "first_is_sent": sum(sent) / len(sent)}
        print(json.dumps({"arm": arm, **shares}), flush=True)


if __name__ == "__main__":
    main()
