import json

import openai
import pytest

import pcvae
from pcvae.text.tokens import split
from tests.helpdesk import tickets

QUESTION = "Any trains to Ely?"


@pytest.fixture(scope="module")
def model(toy_plans_run):
    return pcvae.load(toy_plans_run)


def texts(completion):
    return [choice.message.content for choice in completion.choices]


def test_a_completion_is_the_reply_that_python_gives(server, model):
    completion, (best,) = server.ask(QUESTION), model.best([QUESTION])
    type(completion).model_validate(completion.to_dict())  # the client itself checks nothing
    (choice,), usage = completion.choices, completion.usage
    assert (completion.model, choice.finish_reason) == ("toy", "stop")
    assert (choice.message.content, choice.plan, choice.unsupported) == (best.text, best.plan, [])
    assert choice.probability == pytest.approx(best.probability)
    assert choice.confidence == pytest.approx(best.confidence)
    assert usage.prompt_tokens == len(model.vocabulary.read(QUESTION))
    assert usage.completion_tokens == len(model.vocabulary.read(best.text))
    assert usage.total_tokens == usage.prompt_tokens + usage.completion_tokens


def test_n_gives_the_suggestions(server, model):
    choices, suggestions = server.ask(QUESTION, n=3).choices, model.suggest(QUESTION, n=3)
    assert [choice.index for choice in choices] == [0, 1, 2]
    for choice, each in zip(choices, suggestions, strict=True):
        assert (choice.message.content, choice.plan) == (each.reply, each.plan)
        assert choice.probability == pytest.approx(each.probability)


def test_a_stream_adds_up_to_the_completion(server):
    whole = server.ask(n=3)
    *chunks, last = server.ask(n=3, stream=True, stream_options={"include_usage": True})
    assert (last.choices, last.usage) == ([], whole.usage)
    assert {(chunk.id, chunk.usage) for chunk in chunks} == {(last.id, None)}
    for chunk in chunks:
        type(chunk).model_validate(chunk.to_dict())
    for choice in whole.choices:
        parts = [each for chunk in chunks for each in chunk.choices if each.index == choice.index]
        assert "".join(part.delta.content or "" for part in parts) == choice.message.content
        assert (parts[0].delta.role, parts[-1].finish_reason) == ("assistant", "stop")
    assert all(chunk.choices for chunk in server.ask(stream=True))


def test_the_clients_stream_helper_rebuilds_each_choice(server):
    asked = {"model": "toy", "messages": [{"role": "user", "content": QUESTION}], "n": 2}
    with server.client.chat.completions.stream(**asked) as stream:
        rebuilt = stream.get_final_completion()
    for streamed, whole in zip(rebuilt.choices, server.ask(n=2).choices, strict=True):
        assert streamed.message.content == whole.message.content
        assert (streamed.plan, streamed.probability) == (whole.plan, whole.probability)


def test_a_plan_is_obeyed(server, model):
    other = model.suggest(QUESTION, n=2)[1].plan
    (choice,) = server.ask(extra_body={"plan": other}).choices
    assert (choice.plan, choice.message.content) == (other, model.reply(QUESTION, plan=other))
    pinned = server.ask(n=2, extra_body={"plan": other})
    assert texts(pinned) == [each.reply for each in model.suggest(QUESTION, n=2, plan=other)]


def test_sampling_follows_the_seed(server, model):
    drawn = [texts(server.ask(n=3, seed=seed, temperature=2, top_p=1)) for seed in (1, -2)]
    assert drawn[0] != drawn[1]
    hot = {"strategy": "sample", "temperature": 2, "top_p": 1}
    for seed, served in zip((1, -2), drawn, strict=True):
        wanted = [each.reply for each in model.suggest(QUESTION, seed=seed, **hot)]
        assert served == (wanted or [model.settings.fallback])
    unseeded = (texts(server.ask(n=3, temperature=2, top_p=1)) for _ in range(30))
    first = next(unseeded)
    assert any(each != first for each in unseeded)


@pytest.mark.parametrize("cold", [{"temperature": 0}, {"top_p": 0}, {"top_p": 1e-300}], ids=str)
def test_no_temperature_or_no_mass_takes_the_likeliest_words(server, model, cold):
    assert texts(server.ask(**{"temperature": 2} | cold)) == [model.reply(QUESTION)]


@pytest.mark.parametrize("limit", ["max_tokens", "max_completion_tokens"])
def test_a_token_limit_cuts_the_reply(server, limit):
    completion = server.ask(**{limit: 2})
    assert (completion.choices[0].finish_reason, completion.usage.completion_tokens) == (
        "length",
        2,
    )
    assert 0 < len(texts(completion)[0].split()) <= 2
    assert texts(server.ask())[0].startswith(texts(completion)[0])
    assert texts(server.ask(**{limit: 100_000})) == texts(server.ask())


def test_the_first_stop_sequence_ends_the_reply(server):
    first, second, third, *_ = texts(server.ask())[0].split()
    stopped = server.ask(stop=[f" {third}", f" {second}", "", "never said"])
    assert (texts(stopped), stopped.usage.completion_tokens) == ([first], len(split(first)))
    assert texts(server.ask(stop=f" {second}")) == [first]


@pytest.mark.filterwarnings("ignore:This model was trained without facts")
def test_text_parts_and_habitual_options_change_nothing(server):
    parts = [{"type": "text", "text": "Any trains"}, {"type": "text", "text": "to Ely?"}]
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": parts}]
    habits = {"user": "ann", "presence_penalty": 0.0, "logprobs": False, "top_p": 1, "stop": None}
    habits |= {"response_format": {"type": "text"}, "tools": [], "extra_body": {"keep_alive": 5}}
    assert texts(server.ask(messages, **habits)) == texts(server.ask())


def test_the_model_is_listed(server):
    assert [each.id for each in server.client.models.list()] == ["toy"]
    assert server.client.models.retrieve("toy").owned_by == "pcvae"


def test_facts_come_from_messages_or_from_the_request(start_server, helpdesk_run):
    server = start_server(helpdesk_run)
    ticket = next(each for each in tickets()["test"] if each.intent == "complaint")
    *turns, tool = ticket.messages
    facts = json.loads(tool["content"])
    call = {"id": "1", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
    called = {"role": "assistant", "content": None, "tool_calls": [call]}
    offered = {"tools": [{"type": "function", "function": {"name": "look_up"}}]}
    for completion in (
        server.ask([*turns, called, tool | {"tool_call_id": "1"}], **offered, tool_choice="none"),
        server.ask([*turns, tool | {"content": [{"type": "text", "text": tool["content"]}]}]),
        server.ask([*turns, tool | {"role": "system"}]),
        server.ask([*turns, tool | {"role": "developer"}]),
    ):
        assert facts["manager"] in texts(completion)[0]
        assert completion.choices[0].unsupported == []
    given = texts(server.ask(turns, extra_body={"facts": facts}))
    assert given == [pcvae.load(helpdesk_run).reply(turns, facts=facts)] != texts(server.ask(turns))
    with pytest.raises(openai.BadRequestError) as refusal:
        server.ask(turns, extra_body={"facts": 3})
    assert refusal.value.param == "facts"


@pytest.mark.parametrize("run", ["toy_run", "toy_seq2seq", "toy_t5_run", "toy_llama_run"])
def test_any_model_can_be_served(start_server, request, run):
    run = request.getfixturevalue(run)
    server, model = start_server(run), pcvae.load(run)
    assert texts(server.ask(seed=3)) == [model.reply(QUESTION, seed=3)]
    several = server.ask(n=3)
    assert texts(several) == [each.reply for each in model.suggest(QUESTION)]
    assert several.choices[0].plan == model.suggest(QUESTION)[0].plan
    assert several.usage.total_tokens > several.usage.prompt_tokens > 0
