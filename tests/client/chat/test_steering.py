"""Alternatives, codewords, settings and checkpoints."""

import pytest

import pcvae
from client.chat import screen
from client.chat.codewords import percent
from data_prep.storage import Location
from pcvae.exports.model import export
from pcvae.runs.checkpoint import Progress
from pcvae.runs.find import find_checkpoint
from tests.client.chat.driver import HOTEL, SEED, TRAINS, chatting, saved, saved_turns
from tests.toy import train_tiny


def last_saved():
    return saved()[0]["messages"][-1]


async def test_alternatives_show_their_codes_and_replace_the_reply(run, model):
    distinct = {}
    for one in model.candidates(TRAINS, SEED):
        distinct.setdefault(one.text, one)
    first, second, *_ = distinct.values()
    async with chatting(run) as user:
        await user.send(TRAINS)
        (a, b), (chance_a, chance_b) = second.codes, map(percent, second.code_probabilities)
        await user.sees(f"2. {second.text} A{a}:{chance_a} B{b}:{chance_b}", "Alternatives")
        await user.press("tab", "down", "enter")
        await user.sees(f"Model {second.text}", "Transcript")
        assert (last_saved()["content"], last_saved()["codes"]) == (second.text, [a, b])
        await user.send("/pick 1")  # typed while the panel has the focus
        assert saved_turns() == [[TRAINS, first.text]]


async def test_a_pin_holds_in_every_reply_until_it_is_released(run, model):
    code = (model.candidates(TRAINS, SEED)[0].codes[0] + 1) % model.code_sizes[0]
    async with chatting(run) as user:
        await user.send(TRAINS, f"/pin a{code}")
        assert user.turns[-1] == model.candidates(TRAINS, SEED, {0: code})[0].text
        await user.send(HOTEL)
        assert {one.codes[0] for one in user.session.alternatives} == {code}
        await user.sees("pinned", "Codewords")
        await user.press("tab", "tab", "down")
        await user.type("p")
        assert user.session.pins == dict(enumerate(last_saved()["codes"]))
        await user.type("p")
        assert (user.session.pins, user.draft) == ({0: code}, "")
        await user.send("/unpin")
        assert "pinned" not in user.reads("Codewords")


async def test_changing_one_codeword_holds_the_rest_and_survives_reopening(run, model):
    a, b = model.candidates(TRAINS, SEED)[0].codes
    code = (a + 1) % 16
    changed = model.candidates(TRAINS, SEED, {0: code, 1: b})[0]
    async with chatting(run) as user:
        await user.send(TRAINS, f"/code A{code}")
        assert (last_saved()["content"], last_saved()["codes"]) == (changed.text, [code, b])
        assert user.session.pins == {}
        await user.press("ctrl+n", "ctrl+o", "enter")
        assert (user.session.chosen.text, user.session.chosen.codes) == (changed.text, (code, b))


async def test_a_codebook_shows_each_codewords_reply_and_training_replies(run, model):
    _, b = model.candidates(TRAINS, SEED)[0].codes
    replies = [model.candidates(TRAINS, SEED, {0: code, 1: b})[0] for code in range(16)]
    best = max(replies, key=lambda reply: reply.code_probabilities[0])
    code = best.codes[0]
    # Start from another codeword than the planner's favourite; if possible, one with examples.
    a = max(set(range(16)) - {code}, key=lambda other: len(model.codeword_examples(0, other)))
    async with chatting(run) as user:
        await user.send(TRAINS, f"/code A{a}")
        await user.press("tab", "tab", "enter")
        await user.sees(f"A{code}:{percent(best.code_probabilities[0])} {best.text}")
        assert model.codeword_examples(0, a) + model.codeword_examples(0, code)
        for shown in (a, code):
            await user.sees(f"Training replies that use A{shown} ")
            for example in model.codeword_examples(0, shown):
                await user.sees(f"• {example}")
            await user.press("down")
        await user.press("up")
        await user.type("p")
        await user.until(lambda: user.session.pins == {0: code})
        assert saved_turns() == [[TRAINS, best.text]]


async def test_an_export_has_no_training_replies_to_show(run, tmp_path):
    export(find_checkpoint(run), Location(tmp_path / "model"))
    async with chatting(tmp_path / "model") as user:
        await user.send(TRAINS, "/code B")
        await user.sees("None were kept")


async def test_settings_and_the_seed_change_the_reply_at_once(run, model):
    wild = {"top_k": 30, "temperature": 9}
    async with chatting(run) as user:
        await user.send(TRAINS, "/set top_k=30 temperature = 9")
        assert user.turns[-1] == model.reply(TRAINS, SEED, **wild)
        await user.send("/seed 11")
        assert user.turns[-1] == model.reply(TRAINS, 11, **wild)
        assert (last_saved()["seed"], last_saved()["decoding"]) == (11, wild)
        await user.send("/reset")
        assert user.turns[-1] == model.reply(TRAINS, 11)

        await user.press("f2", "down")
        await user.send("loud")
        await user.sees("strategy is 'loud'", "#meaning")
        await user.press("up", "up")  # round to max_reply_tokens
        await user.send("2")
        await user.press("escape")
        assert saved_turns() == [[TRAINS, model.reply(TRAINS, 11, max_reply_tokens=2)]]


async def test_a_better_checkpoint_is_offered_and_taken(toy_data, tmp_path, monkeypatch):
    monkeypatch.setattr(screen, "WATCH_SECONDS", 0.05)
    note_score = Progress.note_score  # each later step scores higher, whatever it has learnt
    monkeypatch.setattr(Progress, "note_score", lambda self, *_: note_score(self, self.step))
    run = tmp_path / "training"
    train_tiny(toy_data, run, max_steps=1)
    async with chatting(run) as user:
        await user.send(TRAINS, "/pin A")
        before = user.turns
        assert "New best" not in user.reads()
        train_tiny(toy_data, run, max_steps=5)
        await user.sees("New best: step 5 ")
        await user.press("ctrl+l")
        await user.sees("training pcvae · step 5 ")
        await user.until(lambda: "New best" not in user.reads())
        assert (user.turns, user.session.pins) == (before, {})
        await user.send(HOTEL)
        assert user.turns[-1] == pcvae.load(run).reply([*before, HOTEL], SEED)


@pytest.mark.parametrize("variant", ["seq2seq", "cvae"])
async def test_a_model_without_codes(run, toy_data, tmp_path, variant):
    train_tiny(toy_data, tmp_path / variant, model=variant, max_steps=2, strategy="greedy")
    async with chatting(run) as user:
        await user.send("/pin A1", f"/load {variant}", TRAINS)
        assert user.turns[-1] == pcvae.load(variant).reply(TRAINS, SEED)
        assert "Codewords" not in user.reads()
        if variant == "seq2seq":
            await user.press("ctrl+r")
            await user.sees("no other reply", "Notice")
        await user.send("/set strategy=sample temperature=3 candidates=8")
        assert len(user.session.alternatives) > 1
        await user.send("/code A")
        await user.sees("This model has no codewords", "Notice")


async def test_the_panel_steers_a_pretrained_backbone(toy_t5_run):
    model = pcvae.load(toy_t5_run)
    best = model.candidates(TRAINS, SEED)[0]
    code = (best.codes[0] + 1) % model.code_sizes[0]
    async with chatting(toy_t5_run) as user:
        await user.send(TRAINS)
        await user.sees(f"1. {best.text} A{best.codes[0]}:", "Alternatives")
        await user.send(f"/pin a{code}")
        assert user.turns[-1] == model.candidates(TRAINS, SEED, {0: code})[0].text
