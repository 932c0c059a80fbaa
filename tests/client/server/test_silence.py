"""A client that reads only `message.content` is safe."""

from pcvae.settings.fields import FALLBACK
from tests.bank import HOURS, PRIVATE


def test_a_choice_is_a_checked_reply_or_the_fallback(start_server, bank_run):
    server = start_server(bank_run)
    (choice,) = server.ask(HOURS[0], n=3).choices
    assert (choice.message.content, choice.abstained, choice.reasons) == (HOURS[1], False, [])
    for question in [*PRIVATE, "Call me on 079.123.456"]:
        (choice,) = server.ask(question, n=3, stop=["no"]).choices
        assert (choice.message.content, choice.abstained) == (FALLBACK, True)
        assert choice.reasons
    chunks = list(server.ask("I cannot sign in.", stream=True))
    assert "".join(each.choices[0].delta.content or "" for each in chunks) == FALLBACK
    assert all(each.choices[0].abstained for each in chunks)
