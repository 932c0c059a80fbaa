import json

import pytest

from data_prep.context import Context, Facts
from data_prep.dataset import PreparedData
from data_prep.limits import MAX_FACTS_CHARACTERS
from data_prep.prepare import PrepareOptions, prepare
from pcvae.errors import ConversationError
from pcvae.text.conversation import read_context


def said(role, content):
    return {"role": role, "content": content}


def test_a_conversation_is_read_as_prepare_reads_it(tmp_path):
    thought = [{"type": "reasoning", "text": "Hm."}, {"type": "text", "text": "Which one?"}]
    messages = [
        said("system", "Be brief."),
        {"from": "human", "value": "Where is"},
        {"from": "human", "value": "my order?"},
        said("assistant", thought),
        said("user", "K48213"),
        said("ipython", '{"price": 12.50}'),
        said("observation", "[]"),
        said("tool", {"depot": "Leeds"}),
    ]
    record = {"messages": messages, "facts": [{"name": "Ann"}]}
    context = read_context(record)
    assert context == Context(
        ("Where is my order?", "Which one?", "K48213"),
        ("human", "assistant", "user"),
        (
            Facts(0, [{"name": "Ann"}]),
            Facts(0, "Be brief."),
            Facts(3, {"price": "12.50"}),
            Facts(3, []),
            Facts(3, {"depot": "Leeds"}),
        ),
    )
    messages.append(said("assistant", "In Leeds."))
    (tmp_path / "a.jsonl").write_text(json.dumps(record))
    prepare(tmp_path / "a.jsonl", tmp_path / "out", PrepareOptions(holdout=0))
    assert PreparedData(tmp_path / "out").split("train").context(1) == context


def test_facts_are_added_to_any_form():
    expected = Context(("Hi",), (None,), (Facts(0, {"seats": "2"}),))
    for conversation in ("Hi", ["", "Hi"], {"messages": "Hi"}, Context(("Hi",), (None,))):
        assert read_context(conversation, {"seats": 2}) == expected
    assert read_context(expected) is expected
    assert read_context("Hi", '{"seats": 2}') == expected


def test_a_nul_and_a_message_without_content_are_accepted():
    assert read_context([said("user", "a\0b"), {"role": "assistant"}]).turns == ("a\0b",)


@pytest.mark.parametrize(
    ("facts", "cause"),
    [
        (7, "not a text, a JSON object"),
        (["a", "b"], "not a text, a JSON object"),
        ('{"open": ', "not valid JSON"),
        pytest.param("x" * (MAX_FACTS_CHARACTERS + 1), "over the limit", id="long"),
        pytest.param(json.loads('{"a":' * 200 + "1" + "}" * 200), "nested deeper", id="deep"),
    ],
)
def test_bad_facts_are_refused(facts, cause):
    with pytest.raises(ConversationError, match=cause):
        read_context("Hi", facts)


def test_words_before_a_tool_call_are_passed_over():
    asked, found = (
        {"role": "user", "content": "Where?"},
        {"role": "tool", "content": '{"at": "Ely"}'},
    )
    calling = {"role": "assistant", "content": "Let me look.", "tool_calls": [{"id": "1"}]}
    assert read_context([asked, calling, found]) == read_context([asked, found])


def test_a_customers_mail_is_read_as_in_the_logs():
    mail = "And tomorrow?\n\nOn 5 May 2024, Sam <sam@example.org> wrote:\n> Until six."
    assert read_context(mail).turns == ("And tomorrow?",)
