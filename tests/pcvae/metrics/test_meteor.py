import os
from pathlib import Path

import nltk
import pytest
from nltk.corpus import wordnet
from nltk.translate.meteor_score import meteor_score

from data_prep.errors import DataError
from pcvae.metrics.scores import score_replies

REPLY, REFERENCE = "the car doors were shut", "the auto door were shut"


@pytest.fixture
def look_in(monkeypatch):
    """Make NLTK look for its data in one folder only."""

    def point_at(folder):
        wordnet._unload()
        monkeypatch.setattr(nltk.data, "path", [str(folder)])

    yield point_at
    wordnet._unload()


def test_without_wordnet_stems_match_and_the_best_reference_counts(look_in, tmp_path):
    look_in(tmp_path)
    scores = score_replies([REPLY, ""], [["something else", REFERENCE], ["hello"]])
    assert scores["meteor_wordnet"] is False
    # Four of five words match, in two chunks; the empty reply scores 0.
    assert scores["meteor"] == pytest.approx(0.8 * (1 - 0.5 * (2 / 4) ** 3) / 2)


def test_a_damaged_wordnet_is_reported(look_in, tmp_path):
    (tmp_path / "corpora" / "wordnet").mkdir(parents=True)
    look_in(tmp_path)
    with pytest.raises(DataError, match="found WordNet but cannot read it"):
        score_replies([REPLY], [[REFERENCE]])


def test_with_wordnet_synonyms_match_as_in_nltk(look_in):
    folder = Path(os.environ.get("PCVAE_CORPORA", ""), "nltk_data")
    if not folder.is_dir():
        pytest.skip("needs WordNet in $PCVAE_CORPORA/nltk_data")
    look_in(folder)
    scores = score_replies([REPLY], [[REFERENCE]])
    assert scores["meteor_wordnet"] is True
    assert scores["meteor"] == meteor_score([REFERENCE.split()], REPLY.split())
    assert scores["meteor"] == pytest.approx(1 - 0.5 * (1 / 5) ** 3)
