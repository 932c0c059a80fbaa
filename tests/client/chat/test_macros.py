"""Searching, rewording and banning from the chat."""

from client.chat import screen
from pcvae.settings.fields import FALLBACK
from tests.bank import FEE, HOURS
from tests.client.chat.driver import chatting


async def test_a_macro_is_found_reworded_and_banned(bank_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(screen, "WATCH_SECONDS", 0.05)
    async with chatting(bank_run) as user:
        await user.send(HOURS[0])
        await user.press("f8")
        await user.send("$2.50")
        assert user.turns[-1] == FEE[1]

        await user.send("/reword Transfers are [b]free[/b].", "/new", FEE[0])
        await user.sees("Transfers are [b]free[/b].", "Alternatives")
        await user.send("/reword Now {Fee}")
        await user.sees("no field 'fee'")
        await user.press("ctrl+u")

        await user.send("/ban")
        await user.sees("Ban a phrase")
        await user.press("enter")
        assert user.turns[-1] == FALLBACK
        assert (tmp_path / "macros.yaml").read_text().count("Transfers are [b]free[/b].") == 2

        (tmp_path / "macros.yaml").write_text("baned: []")
        await user.sees("macros.yaml, line 1")


async def test_a_message_with_no_answer_is_given_one(bank_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with chatting(bank_run) as user:
        await user.send("Can I bring my dog?", "/reword Dogs are welcome.", "/new")
        await user.send("could my dog come with me")
        assert user.turns[-1] == "Dogs are welcome."
    async with chatting(bank_run) as user:
        await user.send(HOURS[0], "/ban open")
        await user.sees("macros.yaml exists")
