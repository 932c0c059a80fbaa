"""Suggestions by name, and answering as any plan."""

import pcvae
from tests.client.chat.driver import HOTEL, TRAINS, chatting, saved


async def test_each_suggestion_has_a_name_and_a_key(toy_plans_run):
    suggestions = pcvae.load(toy_plans_run).suggest(TRAINS)
    async with chatting(toy_plans_run) as user:
        await user.send(TRAINS)
        assert user.turns[-1] == suggestions[0].reply
        assert "Codewords" not in user.reads()
        for key, one in reversed(list(zip(("f5", "f6", "f7"), suggestions, strict=True))):
            await user.press(key)
            await user.sees(f"✓ {key.upper()} {one.plan}", "Alternatives")
            last = saved()[0]["messages"][-1]
            assert (last["content"], last["plan"]) == (one.reply, one.plan)
        seen = {user.turns[-1]}
        for _ in range(2):
            await user.press("ctrl+r")
            seen.add(user.turns[-1])
        assert len(seen) == 3
        await user.send("/pin A")
        await user.sees("named plans in place of codewords", "Notice")


async def test_answer_as_any_plan(toy_plans_run):
    model = pcvae.load(toy_plans_run)
    names = list(model.plan_probabilities(TRAINS))
    async with chatting(toy_plans_run, abstain=False) as user:
        await user.send(TRAINS)
        suggested = user.session.alternatives[:]
        await user.press("f4")
        await user.sees(names[1], "OptionList")
        await user.press("down", "enter")
        await user.until(
            lambda: user.turns[-1] == model.reply(TRAINS, plan=names[1], abstain=False)
        )

        await user.press("f4")
        await user.sees(names[1], "OptionList")
        await user.send(names[-1].upper())
        await user.until(lambda: saved()[0]["messages"][-1]["plan"] == names[-1])
        assert user.turns[-1] == model.reply(TRAINS, plan=names[-1], abstain=False)
        assert [one.text for one in user.session.alternatives[:3]] == [s.text for s in suggested]

        await user.send(HOTEL)
        await user.press("ctrl+t", "ctrl+u")
        assert model.plans[user.session.chosen.codes[0]].name == names[-1]
        await user.send(f"/as {names[0]}x")
        await user.sees("Did you mean", "Notice")
        await user.send(f"/as {names[0]}")
        assert saved()[0]["messages"][-1]["plan"] == names[0]


async def test_a_model_without_names_says_so(run):
    async with chatting(run) as user:
        await user.send(TRAINS)
        await user.press("f6")
        assert user.session.chosen == user.session.alternatives[1]
        await user.press("f4")
        await user.sees("no named plans", "Notice")
