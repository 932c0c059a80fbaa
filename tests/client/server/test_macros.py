import pytest

from pcvae.errors import MacroWarning
from tests.bank import HOURS

LONG = " ".join(["We open at 8."] * 60)


def test_a_server_follows_its_file(start_server, bank_run, tmp_path):
    (file := tmp_path / "macros.yaml").write_text("macros: []")
    server = start_server(bank_run, macros=file)
    (choice,) = server.ask(HOURS[0]).choices
    assert choice.message.content == HOURS[1] and choice.macro == choice.plan

    file.write_text(f"macros: [{{name: hours, text: {LONG}, replaces: {choice.macro}}}]")
    (choice,) = server.ask(HOURS[0]).choices
    assert (choice.message.content, choice.macro, choice.finish_reason) == (LONG, "hours", "stop")
    (choice,) = server.ask("Thanks!", max_tokens=4, extra_body={"plan": "hours"}).choices
    assert (choice.message.content, choice.finish_reason) == ("We open at 8", "length")

    file.write_text("macros: [")
    with pytest.warns(MacroWarning):
        assert server.ask(HOURS[0], n=3).choices[0].macro == "hours"
