import pytest

from data_prep.errors import DataError
from data_prep.tokenizer import tokenize
from pcvae.metrics.dullness import is_dull, self_chat_lengths

DULL = ["I know.", "No", "Yes!", "Thanks.", "No problem, sir.", "LOL", "I don't know where."]
DULL += ["I don’t think so.", "What?", "So what ?", "Of course it is.", "wtf"]
NOT_DULL = ["A lollipop.", "The taxi knows the way.", "No trains run.", "Yes, at five.", ""]
NOT_DULL += ["Thanks for booking.", "What time?", "The casino problem.", "I do know.", "Oh no"]


@pytest.mark.parametrize("reply", DULL + NOT_DULL)
def test_phrases_match_whole_tokens(reply):
    assert is_dull(tokenize(reply)) == (reply in DULL)


def test_self_chat_ends_at_a_dull_repeated_or_empty_reply_or_at_the_limit():
    scripts = {
        "dull": ["Tea or coffee?", "I don't know."],
        "repeat": ["We meet at the old mill.", "Why there?", "We meet at the old barn, the mill!"],
        "echo": ["Echo!"],
        "empty": ["..."],
        "long": ["One.", "One two.", "One two three.", "One two three four.", "Never said."],
    }
    batch_sizes = []

    def respond(conversations):
        batch_sizes.append(len(conversations))
        assert all(turns[1:] == scripts[turns[0]][: len(turns) - 1] for turns in conversations)
        return [scripts[turns[0]][len(turns) - 1] for turns in conversations]

    contexts = [[name] for name in scripts]
    assert self_chat_lengths(respond, contexts, max_turns=4) == [1, 2, 0, 0, 4]
    assert batch_sizes == [5, 3, 2, 1]
    assert contexts == [[name] for name in scripts]


def test_self_chat_refuses_a_string_as_a_conversation():
    with pytest.raises(DataError, match=r"contexts\[0\] must be a list"):
        self_chat_lengths(lambda conversations: ["hi"], ["hello"], max_turns=3)
