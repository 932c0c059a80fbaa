from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import pcvae
from data_prep.dataset import PreparedData
from pcvae.evaluation import evaluate
from pcvae.inputs.examples import Examples
from pcvae.training.validation import validation_score
from tests.toy import REPLIES, write_toy_data

CONTEXTS = list(REPLIES)


@pytest.fixture(scope="module")
def responder(toy_run):
    return pcvae.load(toy_run)


@pytest.mark.parametrize("strategy", ["greedy", "beam", "sample"])
def test_padding_and_neighbours_do_not_change_a_reply(responder, strategy):
    conversations = [*CONTEXTS, "rain", [" ".join(CONTEXTS) * 3, "hotel", CONTEXTS[0]]]
    options = {"seed": 3, "strategy": strategy, "temperature": 2}
    alone = [responder.reply(conversation, **options) for conversation in conversations]
    assert responder.reply_batch(conversations, **options) == alone
    assert responder.reply_batch(conversations[::-1], **options) == alone[::-1]
    assert len(set(alone)) >= 4


def test_seeds_vary_the_reply(responder):
    assert len({responder.reply(CONTEXTS[0], seed, candidates=1) for seed in range(30)}) >= 3
    assert len({responder.reply(CONTEXTS[0], candidates=1) for _ in range(60)}) >= 2


def test_consensus_returns_the_candidate_that_agrees_most(responder):
    candidates = responder.candidates(CONTEXTS[1], seed=1, candidates=31)
    texts = [candidate.text for candidate in candidates]
    assert len(texts) == 31
    assert responder.reply(CONTEXTS[1], seed=1, candidates=31) == texts[0]
    assert texts.count(texts[0]) == max(map(texts.count, texts))


def test_pinned_codes_are_used(responder):
    assert {c.codes[1] for c in responder.candidates(CONTEXTS[0], pinned={1: 7})} == {7}
    with pytest.raises(pcvae.SettingsError, match="Cannot pin code 16"):
        responder.candidates(CONTEXTS[0], pinned={0: 16})


def test_every_form_of_conversation_gives_the_same_candidates(responder):
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "assistant", "content": "Which day will you travel?"},
        {"role": "user", "content": "Is it going"},
        {"role": "user", "content": [{"type": "text", "text": "to rain?"}, {"type": "image"}]},
    ]
    expected = responder.candidates(["Which day will you travel?", "Is it going to rain?"], 0)
    assert responder.candidates(messages, 0) == expected
    assert responder.candidates({"messages": messages}, 0) == expected
    assert responder.candidates("Is it going to rain?", 0) != expected


def test_only_the_last_three_turns_count(responder):
    assert responder.candidates(CONTEXTS, 0) == responder.candidates(CONTEXTS[1:], 0)
    assert responder.candidates(CONTEXTS, 0) != responder.candidates(CONTEXTS[2:], 0)


@pytest.mark.parametrize("conversation", [[], [" "], None, 7, [["hi"]], ["hi", 3], "x" * 100_001])
def test_what_is_not_a_conversation_raises_a_typed_error(responder, conversation):
    with pytest.raises(pcvae.ConversationError):
        responder.reply(conversation)


def test_bad_settings_and_paths_raise_typed_errors(responder, tmp_path):
    with pytest.raises(pcvae.SettingsError, match="Did you mean 'temperature'"):
        responder.reply("hi", temprature=1)
    with pytest.raises(pcvae.SettingsError, match="top_p is 2"):
        responder.reply("hi", top_p=2)
    with pytest.raises(pcvae.RunError, match="not a run"):
        pcvae.load(tmp_path)


def test_loading_and_replying_change_no_global_state(toy_run):
    def state():
        return torch.get_rng_state().tolist(), torch.is_grad_enabled(), torch.get_num_threads()

    before = state()
    pcvae.load(toy_run).reply("hi", strategy="sample")
    assert state() == before


def test_threads_can_share_a_model(responder):
    def ask(seed):
        return responder.candidates(CONTEXTS[seed % 4], seed, strategy="sample")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, range(16))) == list(map(ask, range(16)))


def test_the_true_reply_cannot_influence_generation(responder, toy_data, tmp_path):
    swapped = dict(zip(CONTEXTS, reversed(REPLIES.values()), strict=True))
    right, wrong = (
        evaluate(responder, PreparedData(data))
        for data in (toy_data, write_toy_data(tmp_path, swapped))
    )
    for key in ("distinct_1", "distinct_2", "mean_length", "conditional_bigram_entropy"):
        assert right[key] == wrong[key]
    assert right["bleu"] > 20 > wrong["bleu"]
    assert right["oracle_code_bleu"] > 1.5 * right["sampled_code_bleu"]


def test_other_data_is_matched_by_text_not_by_id(responder, tmp_path):
    data = PreparedData(write_toy_data(tmp_path, {"Any zebra to Ely?": ["Try the zebra.", "No."]}))
    examples = Examples(data, "test", responder.vocabulary, responder.settings)
    words = responder.vocabulary.decode(examples.context(0))
    assert words == ["any", "<unk>", "to", "ely", "?", "<sep>"]


def test_neither_a_collapsed_nor_a_random_model_wins_on_the_validation_score():
    references = [reply for replies in REPLIES.values() for reply in replies]
    apt = [replies[0] for replies in REPLIES.values() for _ in replies]
    unrelated = references[5:] + references[:5]
    assert validation_score([references[0]] * 12, references)["score"] == 0
    assert validation_score(unrelated, references)["score"] < 1
    assert validation_score(apt, references)["score"] > 10
    assert validation_score(references, references)["score"] > 80
