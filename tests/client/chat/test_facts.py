"""Giving, seeing and changing facts, and the marks on values that nothing supports."""

import json

import pytest

from client.chat.store import chats_folder
from data_prep.context import Context, Facts
from data_prep.dataset import PreparedData
from data_prep.dialogue import SPLITS
from data_prep.options import PrepareOptions
from data_prep.prepare import prepare
from pcvae.replies.responder import Responder
from tests.client.chat.driver import FOOD, HOTEL, SEED, TRAINS, chatting, saved
from tests.toy import train_tiny

UNSUPPORTED = "Not in the conversation or the facts: two"


@pytest.fixture
def asked(monkeypatch):
    """The contexts that the model is given."""
    contexts, candidates = [], Responder.candidates

    def recorded(self, context, *arguments, **options):
        contexts.append(context)
        return candidates(self, context, *arguments, **options)

    monkeypatch.setattr(Responder, "candidates", recorded)
    return contexts


async def test_facts_reach_the_model_the_saved_chat_and_prepare(run, asked, tmp_path):
    async with chatting(run) as user:
        await user.send("/facts Open [b]daily[/b].")
        await user.sees("trained without facts")
        await user.send(TRAINS, '/facts {"fare": 9}', '/facts {"fare": 12.50}')
        assert "trained without facts" not in user.reads()
        await user.sees(f"Facts Open [b]daily[/b]. You {TRAINS}", "Transcript")
    facts = (Facts(0, "Open [b]daily[/b]."), Facts(1, {"fare": "12.50"}))
    assert asked[-1] == Context((TRAINS,), ("user",), facts)
    (chat,) = saved()
    assert (chat["title"], chat["format_version"]) == (TRAINS, 2)
    assert [m["role"] for m in chat["messages"]] == ["tool", "user", "tool", "assistant"]

    prepare(chats_folder().local_path, tmp_path / "data", PrepareOptions(learn_unreviewed=True))
    (split,) = filter(len, map(PreparedData(tmp_path / "data").split, SPLITS))
    assert split.context(0) == asked[-1]

    async with chatting(run) as user:
        await user.press("ctrl+o", "enter")
        await user.sees('Facts {"fare": 12.50}', "Transcript")
        await user.send(HOTEL)
        assert asked[-1].facts == facts
        await user.press("ctrl+t", "ctrl+t")
        assert user.turns == ["Open [b]daily[/b]."]


async def test_the_editor_changes_the_latest_facts_and_keeps_a_mistake(run, asked):
    async with chatting(run) as user:
        await user.send(TRAINS, "/facts Gate 4", HOTEL)
        await user.press("ctrl+f")
        await user.sees("Gate 4", "TextArea")
        await user.paste("2\x1b[2J")
        await user.press("enter")
        assert asked[-1].facts == (Facts(1, "Gate 42\\x1b[2J"),)

        await user.press("ctrl+f", "ctrl+u")
        await user.send('{"gate": ')
        await user.sees("not valid JSON")
        await user.sees('{"gate":', "TextArea")
        await user.press("ctrl+u", "enter")
        assert asked[-1].facts == ()
        assert saved()[0]["format_version"] == 2

        await user.send('/facts {"gate": ')
        await user.sees("not valid JSON", "Notice")
        assert user.draft == '/facts {"gate":'


async def test_a_model_that_reads_facts_within_a_token_budget(toy_data, tmp_path):
    limits = {"fact_tokens": 16, "context_turns": 50, "context_tokens": 4, "max_reply_tokens": 6}
    train_tiny(toy_data, tmp_path / "run", max_steps=1, **limits)
    async with chatting(tmp_path / "run") as user:
        await user.send("/facts Gate 4", TRAINS)
        assert "trained without facts" not in user.reads()
        await user.sees(f"{TRAINS} the model can still see from here Model", "Transcript")


async def test_an_unsupported_value_is_marked_until_a_fact_supports_it(toy_run):
    async with chatting(toy_run, candidates=32) as user:
        await user.send(FOOD)
        texts = [candidate.text for candidate in user.session.alternatives]
        pick = f"/pick {texts.index('I can reserve a table for two.') + 1}"
        await user.send(pick)
        await user.sees(UNSUPPORTED, "Transcript")
        assert saved()[0]["messages"][-1]["unsupported"] == ["two"]
        await user.send(f"/facts {json.dumps({'seats': 2})}")
        texts = [candidate.text for candidate in user.session.alternatives]
        await user.send(f"/pick {texts.index('I can reserve a table for two.') + 1}")
        assert UNSUPPORTED not in user.reads("Transcript")
        assert saved()[0]["messages"][-1]["seed"] == SEED
