import json
from functools import partial

import pytest

import pcvae
from data_prep.cache import cache_path
from data_prep.dataset import PreparedData
from data_prep.prepare import prepare
from pcvae.evaluation import eval_set as eval_set_module
from pcvae.evaluation import evaluate
from pcvae.evaluation.eval_set import EvalSet
from pcvae.evaluation.protocol import Protocol
from pcvae.evaluation.scorer import ModelScorer
from pcvae.metrics.bleu import corpus_bleu
from pcvae.metrics.dullness import self_chat_lengths
from pcvae.metrics.samples import precision_recall
from pcvae.metrics.scores import score_replies
from pcvae.recipes.resolve import changed
from tests.helpdesk import write_helpdesk
from tests.toy import REPLIES, write_toy_data

PAIRS = [(context, reply) for context, valid in REPLIES.items() for reply in valid] * 3
CONTEXTS, REFERENCES = [context for context, _ in PAIRS], [[reply] for _, reply in PAIRS]


@pytest.fixture(scope="module")
def responder(toy_run):
    return pcvae.load(toy_run)


@pytest.fixture(scope="module")
def data(toy_data):
    return PreparedData(toy_data)


@pytest.fixture(scope="module")
def full(responder, data):
    return evaluate(responder, data, seed=3, full=True, samples=5)


def test_the_scores_are_those_of_the_replies_that_a_user_gets(responder, full):
    for scores, changes in ((full, {}), (full["single_draw"], {"candidates": 1})):
        expected = score_replies(responder.reply_batch(CONTEXTS, 3, **changes), REFERENCES)
        assert {key: scores[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("run", "changes", "is_shared"),
    [
        ("toy_run", {"candidates": 4}, True),
        ("toy_run", {"candidates": 3}, False),
        ("toy_seq2seq", {"candidates": 4, "strategy": "sample"}, True),
        ("toy_seq2seq", {"candidates": 4}, False),
    ],
)
def test_a_reply_is_the_same_with_suggestions_and_without(run, changes, is_shared, data, request):
    responder = pcvae.load(request.getfixturevalue(run))
    decoding = changed(responder.settings.decoding(), changes)
    assert responder.suggests_its_reply(3, **changes) == is_shared
    scorer = ModelScorer(responder, EvalSet(data, Protocol(seed=3)), decoding)
    assert scorer.answers.texts == responder.reply_batch(CONTEXTS, 3, **changes)


def test_the_bound_is_the_sum_of_its_parts(full):
    parts = [full[name] for name in ("reconstruction", "kl", "code_cost")]
    assert min(parts) > 0
    assert full["nll_bound"] == pytest.approx(sum(parts))
    assert [1 < used <= 12 for used in full["codewords_used"]] == [True, True]


def test_precision_recall_and_self_chat_use_the_models_own_draws(responder, full):
    drawn = [[c.text for c in responder.candidates(text, 3, candidates=5)] for text in CONTEXTS]
    expected = precision_recall(drawn, REFERENCES)
    assert {key: full[key] for key in expected} == pytest.approx(expected)
    assert full["embedding_average_recall"] > full["embedding_average_precision"]
    respond = partial(responder.reply_batch, seed=3, candidates=1)
    lengths = self_chat_lengths(respond, [[context] for context in CONTEXTS], 10)
    assert full["self_chat_length"] == pytest.approx(sum(lengths) / len(lengths))


def test_retrieved_references_join_the_true_one_and_are_marked(full):
    assert full["unvetted_bleu"] > 1.5 * full["bleu"]
    assert "unvetted" in full["unvetted_references"]
    assert full["word_vectors"].startswith("derived from the training text")


def test_the_baselines(full):
    human, random, retrieval = full["baselines"].values()
    first_replies = [REPLIES[context][0] for context in CONTEXTS]
    assert retrieval["bleu"] == corpus_bleu(first_replies, REFERENCES) > 2 * random["bleu"]
    assert human["distinct_2"] == score_replies([r for _, r in PAIRS], REFERENCES)["distinct_2"]
    # A reply scored against itself says nothing.
    assert {human[k] for k in ("bleu", "meteor", "embedding_average", "unvetted_bleu")} == {None}


def test_baselines_and_retrieved_references_never_come_from_the_scored_split(tmp_path):
    for split, reply in (("train", "Old news."), ("validation", "Other."), ("test", "A secret.")):
        lines = [json.dumps({"context": text, "response": reply}) for text in REPLIES]
        (tmp_path / f"{split}.jsonl").write_text("\n".join(lines))
    prepare(tmp_path, tmp_path / "data")
    eval_set = EvalSet(PreparedData(tmp_path / "data"), Protocol(full=True))
    replies = eval_set.baseline_replies()
    assert {*replies["random"], *replies["retrieval"]} == {"Old news."}
    assert "secret" not in eval_set.vectors


def test_given_references_all_count_and_the_human_faces_the_others(responder, tmp_path):
    question, true = "Any trains to Ely?", "The next train leaves at ten."
    others = [*REPLIES[question], "No idea."]
    turns = [{"text": question, "responses": [true, *others]}, {"text": true}]
    for split in ("train", "validation", "test"):
        (tmp_path / f"dialogues_{split}.txt").write_text(f"{question} __eou__ {true} __eou__\n")
    (tmp_path / "multireftest.json").write_text(json.dumps({"dialogue": turns}))
    prepare(tmp_path, tmp_path / "data")
    scores = evaluate(responder, PreparedData(tmp_path / "data"))
    assert scores["references_per_context"] == 5
    assert scores["bleu"] == corpus_bleu([responder.reply(question, 0)], [[true, *others]])
    assert scores["baselines"]["human"]["bleu"] == corpus_bleu([true], [others]) < 99


def test_without_labels_the_values_are_those_that_the_context_supports(tmp_path):
    found = write_helpdesk(tmp_path / "source", sizes={"train": 5, "validation": 5, "test": 20})
    prepare(tmp_path / "source", tmp_path / "data")
    eval_set = EvalSet(PreparedData(tmp_path / "data"), Protocol())
    expected = [sorted(one.values) for one in eval_set.expected if one.values]
    assert expected == [sorted(ticket.values) for ticket in found["test"]]
    human, _, retrieval = eval_set.baselines().values()
    assert (human["value_recall"], human["unsupported_rate"]) == (None, 0)
    assert retrieval["value_recall"] == 0
    assert retrieval["unsupported_rate"] > 0.5


def test_other_data_is_matched_by_text(responder, full, tmp_path):
    other = PreparedData(write_toy_data(tmp_path, REPLIES | {"Zebra zebra zebra?": ["Zebra."]}))
    assert other.vocabulary.words[:20] != responder.vocabulary.words[:20]
    replies = responder.reply_batch([*CONTEXTS[:12], "Zebra zebra zebra?"] * 3, 3)
    scores = evaluate(responder, other, seed=3)
    assert scores["bleu"] == corpus_bleu(replies, [*REFERENCES[:12], ["Zebra."]] * 3)
    assert scores["unknown_rate"] > full["unknown_rate"] == 0


def test_seq2seq_gets_the_sampling_control(toy_seq2seq, data):
    model = pcvae.load(toy_seq2seq)
    scores = evaluate(model, data, full=True)
    replies = model.reply_batch(CONTEXTS, 0, strategy="sample", top_p=0.9, candidates=16)
    assert scores["control"]["bleu"] == corpus_bleu(replies, REFERENCES)
    assert scores["legacy_bleu_3_precision"] == scores["legacy_bleu_3_recall"]
    assert (scores["codewords_used"], scores["oracle_code_bleu"]) == ([], None)


def test_given_vectors_are_used_and_known_by_their_content(responder, data, tmp_path):
    file, found = tmp_path / "vectors.txt", []
    for text in (". 1.0 0\n? 1.0 0\n", ". 1.0 0\n? -1.0 0\n"):
        file.write_text(text)
        found.append(evaluate(responder, data, word_vectors=str(file)))
    assert found[0]["embedding_average"] == pytest.approx(1)
    assert [s["baselines"]["random"]["embedding_average"] > 0.99 for s in found] == [True, False]
    assert str(tmp_path) not in json.dumps(found)


def test_work_on_the_data_is_done_once_and_survives_a_damaged_cache(data, monkeypatch, tmp_path):
    monkeypatch.setenv("PCVAE_CACHE", str(tmp_path))

    def baselines_and_a_score():
        eval_set = EvalSet(data, Protocol(full=True))
        return eval_set.baselines(), eval_set.score(CONTEXTS)

    first = baselines_and_a_score()
    with monkeypatch.context() as patch:
        patch.delattr(eval_set_module, "Retriever")
        patch.delattr(eval_set_module, "derive_word_vectors")
        assert baselines_and_a_score() == first
    for file in cache_path("evaluation").iterdir():
        file.write_bytes(file.read_bytes()[:20])
    assert baselines_and_a_score() == first


@pytest.mark.cuda
def test_a_gpu_gives_the_same_figures(toy_run, data, full):
    scores = evaluate(pcvae.load(toy_run, "cuda"), data, seed=3, full=True, samples=5)
    for key in ("bleu", "nll_bound", "oracle_code_bleu", "legacy_bleu_3_recall"):
        assert scores[key] == pytest.approx(full[key], rel=0.02)
