import random

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from data_prep.errors import DataError
from pcvae.metrics import retrieval
from pcvae.metrics.retrieval import Retriever, random_replies

WORDS = [f"w{i}" for i in range(30)]
VECTORS = dict(zip(WORDS[:25], np.random.default_rng(0).normal(size=(25, 6)), strict=True))


def sentences(count, seed):
    rng = random.Random(seed)
    return [" ".join(rng.choices(WORDS, k=rng.randint(6, 14))) for _ in range(count)]


CONTEXTS, QUERIES = sentences(80, seed=0), sentences(11, seed=1)
REPLIES = [f"reply {i}" for i in range(80)]


@pytest.fixture
def cosines():
    tfidf = TfidfVectorizer().fit(CONTEXTS)
    return (tfidf.transform(QUERIES) @ tfidf.transform(CONTEXTS).T).toarray()


@pytest.mark.parametrize("cells", [1, 250, 10**6])
def test_the_baseline_is_the_nearest_context_for_any_chunk_size(cosines, cells, monkeypatch):
    monkeypatch.setattr(retrieval, "_CHUNK_CELLS", cells)
    expected = [REPLIES[i] for i in cosines.argmax(axis=1)]
    assert Retriever(CONTEXTS, REPLIES).replies(QUERIES) == expected


def rerank_features(query, context):
    a, b = (sum(VECTORS.get(word, 0) for word in text.split()) for text in (query, context))
    asked, held = set(query.split()), set(context.split())
    cosine = a @ b / np.linalg.norm(a) / np.linalg.norm(b)
    return cosine, len(asked & held) / len(asked | held), -np.linalg.norm(a - b)


def test_extra_references_equal_a_plain_computation(cosines):
    extra = Retriever(CONTEXTS, REPLIES).extra_references(QUERIES, VECTORS, candidates=20, keep=4)
    assert "unvetted" in extra.source
    for query, row, references in zip(QUERIES, cosines, extra.references, strict=True):
        nearest = np.argsort(-row)[:20]
        features = np.array([rerank_features(query, CONTEXTS[i]) for i in nearest])
        merit = ((features - features.min(axis=0)) / np.ptp(features, axis=0)).mean(axis=1)
        assert references == [REPLIES[i] for i in nearest[np.argsort(-merit)[:4]]]


def test_ties_go_to_the_earliest_and_unrelated_contexts_give_no_reference():
    retriever = Retriever(["A hotel?", "Any TRAIN?", "any train"], ["hotel", "first", "second"])
    assert retriever.replies(["train!", "zebra", ""]) == ["first", "hotel", "hotel"]
    assert retriever.replies([]) == []
    extra = retriever.extra_references(["train!", "zebra", ""], VECTORS)
    assert extra.references == [["first", "second"], [], []]


def test_random_replies_depend_on_the_seed_alone():
    drawn = random_replies(REPLIES, 200, seed=1)
    assert drawn == random_replies(REPLIES, 200, seed=1) != random_replies(REPLIES, 200, seed=2)
    assert len(drawn) == 200 and set(drawn) <= set(REPLIES) and len(set(drawn)) > 60


@pytest.mark.parametrize(
    ("contexts", "replies", "message"),
    [(["a"], [], "differ"), ([], [], "holds a word"), (["?"], ["a"], "holds a word")],
)
def test_unusable_pairs_are_refused(contexts, replies, message):
    with pytest.raises(DataError, match=message):
        Retriever(contexts, replies)


def test_suggestions_are_the_nearest_replies_that_differ():
    contexts = [
        "rain",
        "cheap hotel",
        "a cheap hotel",
        "a big hotel in town",
        "a b c d hotel e f g",
    ]
    retriever = Retriever(contexts, ["Wet.", "Where?", "where", "When?", "Why?"])
    assert retriever.suggestions(["cheap hotel"]) == [["Where?", "When?", "Why?"]]
    assert retriever.suggestions(["zebra"], 9) == [["Wet.", "Where?", "When?", "Why?"]]
