"""Confidence, and why there is no answer."""

from pcvae.settings.fields import FALLBACK
from tests.bank import FEE, HOURS
from tests.client.chat.driver import chatting, saved


async def test_the_chat_shows_confidence_and_says_why_it_has_no_answer(bank_run):
    async with chatting(bank_run) as user:
        await user.send("I cannot sign in.")
        await user.sees(f"{FALLBACK} No answer. The", "Transcript")
        assert "Suggestions (" not in user.reads()
        assert saved()[0]["messages"][-1]["abstained"] is True
        await user.send("/regenerate", "/undo")
        await user.press("ctrl+u")
        await user.send(HOURS[0])
        await user.sees(f"{HOURS[1]} Confidence", "Transcript")
        await user.sees("Suggestions (1)")
        await user.send(f"/as {user.session.model.responder.plans_of([FEE[1]])[0]}")
        await user.sees(f"{FALLBACK} No answer.", "Transcript")
        await user.send("/pick 1")
        assert user.session.last_reply["content"] == HOURS[1]


async def test_a_code_that_can_be_copied_and_a_long_turn_that_is_read_get_no_remark(bank_run):
    async with chatting(bank_run) as user:
        await user.paste("Is K48213 paid? " * 30)
        await user.press("enter")
        assert saved()[0]["messages"][0].keys() == {"role", "content"}
