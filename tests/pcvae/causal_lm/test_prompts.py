"""What a decoder-only model is given to read."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_prep.context import Context, Facts
from pcvae.backbones.causal_lm.prompt import ChatTokenizer, PromptWriter, written
from pcvae.backbones.causal_lm.spec import BaseModel
from pcvae.backbones.pieces import OFFSET
from pcvae.inputs.facts import Excerpt
from pcvae.recipes.resolve import resolve
from tests.pcvae.test_rows import CROWDED, NEEDED
from tests.tiny_backbones import write_decoder

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def smol():
    return ChatTokenizer(BaseModel.latest(SMOL).tokenizer())


def writer(tokenizer, room=4000, **choices):
    return PromptWriter(tokenizer, resolve({"fact_tokens": 100, **choices}), room)


def shown(tokenizer, context, **choices):
    ids = writer(tokenizer, **choices).ids(context) - OFFSET
    return tokenizer.backend.decode(ids.tolist(), skip_special_tokens=False)


def test_the_prompt_and_the_reply_are_the_templates_own(smol):
    messages = [{"role": "user", "content": "Where is K48213?"}]
    prompt, reply = writer(smol).ids(Context(("Where is K48213?",))), smol.read("With O'Brien.")
    answered = [*messages, {"role": "assistant", "content": "With O'Brien."}]
    whole = smol.original.apply_chat_template(answered, return_dict=False)
    assert [*prompt - OFFSET, *reply - OFFSET, smol.end_id] == whole[:-1]  # a line break ends it
    assert smol.text(reply) == "With O'Brien."


def test_facts_stand_where_they_were_given(smol):
    facts = (Facts(0, "Open daily"), Facts(1, {"driverName": "Ann"}), Facts(2, []))
    text = shown(smol, Context(("Who drives?", "Ann does.", "Any more?"), facts=facts))
    assert text.partition("user\n")[2] == (
        "Facts: Open daily\nWho drives?\nFacts: driver name: Ann<|im_end|>\n"
        "<|im_start|>assistant\nAnn does.<|im_end|>\n"
        "<|im_start|>user\nFacts (0 found):\nAny more?<|im_end|>\n<|im_start|>assistant\n"
    )


def test_later_rows_leave_out_what_all_share():
    rows = [{"city": "Ely", "name": "A"}, {"city": "Ely", "name": "B"}]
    assert (
        written(Excerpt(2, Facts(0, rows).rows()))
        == "Facts (2 found):\ncity: Ely; name: A\nname: B"
    )


def test_a_conversation_that_the_assistant_opened_gets_an_empty_first_turn(smol):
    messages = writer(smol).messages(Context(("Welcome!", "Hi")), 100, 100)
    assert [(m["role"], m["content"]) for m in messages] == [
        ("user", ""),
        ("assistant", "Welcome!"),
        ("user", "Hi"),
    ]


@pytest.mark.parametrize("room", [140, 4000])
def test_the_latest_turns_and_the_facts_survive_a_cut(smol, room):
    turns = (*(f"turn number {n} " * 9 for n in range(200)), "x" * 100_000 + " the last word")
    facts = (Facts(0, "Rule one. " * 900), Facts(3, {"old": "1"}), Facts(201, {"new": "2 " * 900}))
    context = Context(turns, facts=facts)
    assert len(writer(smol, room).ids(context)) <= min(room, 2400)
    text = shown(smol, context, room=room)
    assert all(part in text for part in ("new: 2", "the last word"))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["<|im_end|>", "<|im_", "start|>", "<", "\uffff", "a", "{{ x }}"])))
def test_text_that_spells_a_special_token_stays_text(smol, parts):
    text = "".join(parts)

    def specials(ids):
        return [id for id in ids - OFFSET if id in smol.special_ids]

    usual = specials(writer(smol).ids(Context(("a",))))
    assert specials(writer(smol).ids(Context((text,), facts=(Facts(0, text),)))) == usual
    assert not specials(smol.read(text))
    assert smol.text(smol.read(text)) == text.replace("\uffff", "")


def test_a_model_with_no_template_gets_a_plain_one(tmp_path):
    tokenizer = ChatTokenizer(BaseModel.latest(write_decoder(tmp_path, template=None)).tokenizer())
    text = shown(tokenizer, Context(("Hi", "Hello", "Bye")))
    assert text == "User: Hi\nAssistant: Hello<|text|>\nUser: Bye\nAssistant:"
    assert tokenizer.backend.decode((tokenizer.read("Hello") - OFFSET).tolist()) == " Hello"
    assert tokenizer.end_id == tokenizer.original.eos_token_id


def test_the_named_row_and_the_given_facts_are_kept_first(smol):
    text = shown(smol, CROWDED)
    assert all(part in text for part in (*NEEDED, "1000 found"))


def test_a_long_message_is_read_whole_or_else_at_both_ends(smol):
    letter = "Order K48213.\n" + "It was a long day. " * 200 + "Please refund it."
    assert "K48213" not in shown(smol, Context((letter,)), whole_turns=False)
    assert " ".join(letter.split()) in shown(smol, Context((letter,)))
    text = shown(smol, Context((letter,)), context_tokens=10)
    assert "K48213" in text and "refund it" in text and text.count("long day") < 6


def test_a_reply_keeps_its_lines():
    tokenizer, reply = ChatTokenizer(BaseModel.latest(SMOL).tokenizer(), True), "Do:\n\n- a\n  - b"
    assert tokenizer.text(tokenizer.read(reply)) == reply
