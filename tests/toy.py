"""A one-to-many corpus, and small models trained on it."""

import json

from data_prep.prepare import prepare
from data_prep.storage import Location
from data_prep.vocabulary import SPECIALS, Vocabulary
from pcvae.backbones.gru.spec import GRUSpec
from pcvae.models.build import new_model
from pcvae.training.job import make_job
from pcvae.training.loop import Trainer

REPLIES = {
    "Any trains to Ely?": [
        "The next train leaves at noon.",
        "Which day will you travel?",
        "Sorry, that line is closed today.",
    ],
    "I need a cheap hotel.": [
        "Try the guest house by the river.",
        "How many nights are you staying?",
        "Every room in town is booked.",
    ],
    "Where can we eat tonight?": [
        "There's a good noodle bar nearby.",
        "What kind of food do you like?",
        "I can reserve a table for two.",
    ],
    "Is it going to rain?": [
        "Yes, so bring an umbrella.",
        "No, it will be sunny all week.",
        "The forecast isn't out yet.",
    ],
}


def write_toy_data(folder, replies=REPLIES):
    """Prepared data in which each split holds every pair several times."""
    source = folder / "source"
    source.mkdir(parents=True)
    pairs = [(context, reply) for context, valid in replies.items() for reply in valid]
    for split, copies in (("train", 16), ("validation", 3), ("test", 3)):
        records = [
            {"messages": [{"role": "user", "content": c}, {"role": "assistant", "content": r}]}
            for c, r in pairs * copies
        ]
        (source / f"{split}.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records))
    prepare(source, folder / "data")
    return folder / "data"


def tiny_job(data, run, init_from=None, **choices):
    return make_job({"preset": "tiny", "device": "cpu", **choices}, data, Location(run), init_from)


def train_tiny(data, run, init_from=None, **choices):
    """Train or resume in this process, and return the trainer."""
    trainer = Trainer(tiny_job(data, run, init_from, **choices))
    trainer.train()
    return trainer


def untrained_model(settings, words):
    """A GRU model whose words, after the specials, are w5, w6 and so on."""
    vocabulary = Vocabulary(f"w{id}" for id in range(len(SPECIALS), words))
    return new_model(GRUSpec(settings, vocabulary))
