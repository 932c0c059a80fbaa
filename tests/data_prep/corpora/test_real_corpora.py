"""The published counts, on the copies in $PCVAE_CORPORA. Nothing is tokenised, to stay quick."""

import re
from collections import Counter
from contextlib import ExitStack

import pytest

from data_prep.options import PrepareOptions
from data_prep.sources import open_source


@pytest.fixture
def dialogues(corpora):
    with ExitStack() as stack:
        yield lambda name: list(open_source(corpora / name, PrepareOptions(), stack).records)


def test_multiwoz(dialogues):
    read = dialogues("multiwoz22")
    assert Counter(d.split for d in read) == {"train": 8437, "validation": 1000, "test": 1000}
    replies = Counter(d.split for d in read for m in d.messages if m.speaker == "SYSTEM")
    assert replies == {"train": 56776, "validation": 7374, "test": 7372}


def test_multiwoz_in_its_true_format(corpora, run):
    tree = run(corpora / "multiwoz22-format/two_turn_tree")
    assert tree.report["examples"] == {"train": 17, "validation": 2, "test": 2} and tree.data.acts
    assert run(corpora / "multiwoz22-format/full_dialogues").report["dialogues"] == 5


def test_cornell(dialogues):
    read = dialogues("cornell")
    texts = [message.text for dialogue in read for message in dialogue.messages]
    assert (len(read), len(texts), texts.count("")) == (62449, 234628, 193)
    everything = "\n".join(texts)
    assert not re.search(r"\+\+\+\$|[<>]|&\w+;|[a-z]í[st]\b", everything)
    assert set(re.sub("[ -~\n]+", "", everything)) <= set("‘’“”–—…£ÇÉÜàáâäçèéêïñóùúûü")


def test_dailydialog(dialogues):
    read = dialogues("dailydialog")
    assert Counter(d.split for d in read) == {"train": 11118, "validation": 1000, "test": 1000}
    messages = [message for dialogue in read for message in dialogue.messages]
    assert all(message.act and "__eou__" not in message.text for message in messages)
    assert sum(len(message.references) == 4 for message in messages) == 6740
    assert len(dialogues("dailydialog-zipped")) == len(read)


def test_dailydialog_overlap(corpora, run):
    assert run(corpora / "dailydialog").report["overlap"]["test"]["dialogues"] == 93
