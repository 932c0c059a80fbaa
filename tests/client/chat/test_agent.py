"""Answering a customer, and what of a saved chat is learnt."""

import json

from client.chat.store import chats_folder
from tests.bank import ADDRESS, FEE, HOURS
from tests.client.chat.driver import chatting, saved


def learnt(pcvae_command, *options):
    pcvae_command("prepare", chats_folder(), "--out=data", "--holdout=0", "--processes=1", *options)
    rows = map(json.loads, pcvae_command("inspect", "data", "--dump")[1].splitlines())
    return [row["turns"][at] for row in rows for at in row["replies"]]


async def test_an_agent_sends_edits_or_writes_the_reply(bank_run, pcvae_command):
    async with chatting(bank_run) as user:
        await user.send("/agent")
        await user.paste(HOURS[0])
        await user.press("enter")
        assert user.draft == HOURS[1] and "Draft" in user.reads("Transcript")
        await user.press("enter")
        assert user.draft == ""
        await user.send("/new", FEE[0], " Cheap!")
        await user.send("/new", "Which wine goes with oysters?")
        assert user.draft == ""
        await user.send("Try [b]Chablis[/b].", "/new", ADDRESS[0])
    replies = {m["content"]: m for chat in saved() for m in chat["messages"][1:]}
    assert replies[f"{FEE[1]} Cheap!"]["offered"] == [FEE[1]]
    assert set(learnt(pcvae_command)) == {HOURS[1], f"{FEE[1]} Cheap!", "Try [b]Chablis[/b]."}


async def test_a_reply_that_nobody_reviewed_is_context(bank_run, pcvae_command):
    async with chatting(bank_run) as user:
        await user.send(HOURS[0], "Which wine goes with oysters?", FEE[0], "/edit It is free.")
        await user.send("/new", ADDRESS[0], "/pick 1")
    assert set(learnt(pcvae_command)) == {"It is free.", ADDRESS[1]}
    assert set(learnt(pcvae_command, "--learn-unreviewed")) == {"It is free.", ADDRESS[1], HOURS[1]}
