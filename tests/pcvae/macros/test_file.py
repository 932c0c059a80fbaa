"""Reading a file of macros, and changing it in place."""

import pytest

from pcvae.errors import MacroError, MacroWarning
from pcvae.macros import file
from pcvae.macros.bans import Bans
from pcvae.macros.edit import with_ban, with_macro
from pcvae.macros.file import parse
from pcvae.macros.macro import Learnt, Macro
from pcvae.macros.template import Template
from pcvae.macros.watch import WatchedFile

pytestmark = pytest.mark.filterwarnings("ignore:.*when asked for by name")

OLD = "Your current balance is {BankBalance} in credit."
LEARNT = Learnt([Macro("current", OLD, {}, 0.1)], {"bank balance": "BankBalance", "api": "API"})
GOOD = f"""\
banned: ["your PIN"]  # since May
macros:
  - name: balance
    text: "Café balance: {{BankBalance}}."
    replaces: ["{OLD}"]
    when: {{API: [bank_balance, 007]}}
"""


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("{BankBalance}.", "{BankBalanse}.", 4, "The nearest is 'BankBalance'"),
        ("{API:", "{APO:", 6, "The nearest is 'API'"),
        ("{BankBalance}.", "{BankBalance.", 4, "is no slot"),
        ("{BankBalance}.", "{BankBalance:lowercase}.", 4, "Did you mean 'lower case'"),
        ("current balance is", "balance is", 5, f"Did you mean {OLD!r}"),
        (OLD, "in credit.", 5, "no such macro or sentence"),
        ('["your PIN"]', "PIN, free", 1, "several phrases"),
        ("replaces", "replace", 5, "Did you mean 'replaces'"),
        ("banned", "baned", 1, "Did you mean 'banned'"),
        ('"Café balance: {BankBalance}."', "Café balance: 5", 4, "double quotes"),
        ('"Café balance: {BankBalance}."', "{BankBalance}", 4, "double quotes"),
        ('"Café balance: {BankBalance}."', "We are #1", 4, "starts a comment"),
        ('    text: "Café balance: {BankBalance}."\n', "", 3, "no `text`"),
        ("    when", "    name: again\n    when", 6, "twice"),
        ("macros:\n", "macros:\n  - {name: balance, text: Hi}\n", 4, "also called"),
        ("macros:\n", "only: perhaps\nmacros:\n", 2, "true or false"),
        ("  - name", "\t- name", 3, "no tabs"),
        ('["your PIN"]', "[" * 50, 1, "nests too deeply"),
        ("Café", "Caf\x07", 4, "control character"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_mistake_names_its_line_and_cause(old, new, line, cause):
    with pytest.raises(MacroError, match=f"^m.yaml, line {line}: ") as error:
        parse(GOOD.replace(old, new, 1), LEARNT, "m.yaml")
    assert cause in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_windows_saves_it_reads_the_same(tmp_path, encoding):
    (path := tmp_path / "m.yaml").write_bytes(
        GOOD.replace("\n", "\r\n").replace(": ", ":\xa0").encode(encoding)
    )
    found = WatchedFile(path, LEARNT).current()
    assert found == parse(GOOD, LEARNT, "m.yaml")
    assert found.macros[0].when == {"API": ["bank_balance", "007"]}


def test_a_field_that_the_logs_lack_can_be_declared():
    text = "fields: [Fee]\nmacros: [{name: fee, text: 'It is {Fee}.'}]"
    assert parse(text, LEARNT, "m").macros[0].template.filled({"fee": ["$4"]}) == "It is $4."


def test_a_macro_replaces_the_learnt_one_of_its_name_and_a_mistyped_name_is_pointed_out():
    text = "macros: [{name: current, text: Hi}]"
    assert parse(text, LEARNT, "m").macros[0].replaces == [OLD]
    with pytest.warns(MacroWarning, match="Did you mean the learnt 'current'"):
        parse(text.replace("current", "curent"), LEARNT, "m")


def test_a_value_from_the_message_is_never_split_within_a_word():
    text = "Sent to 12 Kim Road."
    assert Template.of("Sent to {from_message} {from_message[2]}.").matched(text, {}) is None
    assert Template.of("Sent to {from_message}.").matched(text, {}) == {
        "from message": ["12 Kim Road"]
    }


def test_a_file_past_a_limit_is_refused(tmp_path):
    (path := tmp_path / "m.yaml").write_bytes(b"#" * (file.MOST_BYTES + 1))
    with pytest.raises(MacroError, match="limit of 4 MiB"):
        WatchedFile(path, LEARNT)
    with pytest.raises(MacroError, match="over 5,000 macros"):
        parse("macros:\n" + "- {name: a, text: b}\n" * 5001, LEARNT, "m")


@pytest.mark.parametrize(
    "source",
    [
        GOOD,
        "only: false\n",
        "banned:\nmacros:\n",
        "banned: []\nmacros: []\n",
        "banned: 007 # é\nmacros:\n- name: a\n  text: |\n    Hi\n    you\n- {name: b, text: c}\n",
        "banned:\n  - é # why\n  - b\nmacros: [{name: a, text: b}]\n",
        '{"macros": [{"name": "a", "text": "b"}]}\n',
    ],
)
def test_an_edit_keeps_all_else(source):
    before, text = parse(source, LEARNT, "m"), 'Say "{BankBalance}":\n#1 ☺'
    changed = with_ban(source, "a: #b")
    for name in ["new", *(each.name for each in before.macros)]:
        changed = with_macro(changed, Macro(name, text, {}, replaces=[OLD]))
    after = parse(changed, LEARNT, "m")
    assert after.banned == ["a: #b", *before.banned]
    assert [m[1:] for m in after.macros[1:]] == [
        (text, m.when, 0.1, [], [OLD]) for m in before.macros
    ]
    assert changed.count(" # ") == source.count(" # ")


@pytest.mark.parametrize(
    ("phrase", "text", "is_held"),
    [
        ("your PIN", "What is YOUR\n pin?", True),
        ("your PIN.", "your ＰＩ\u200bNs", True),
        ("PIN", "Free shipping.", False),
        ("don’t know", "I don't know", True),
        ("e-mail", "Send an email.", True),
        ("straße", "STRASSE", True),
        ("$10", "It is $100.", False),
        ("$10", "It is $10.50.", False),
        ("$10", "It is $10.00.", True),
        ("C++", "Call us.", False),
        ("密码", "请给我密码。", True),
    ],
)
def test_a_ban_holds_however_the_phrase_is_typed(phrase, text, is_held):
    assert Bans([phrase]).hold(text) is is_held


def test_a_slot_takes_a_whole_value_as_text():
    template = Template.of("{{{Order.Code}}} on {day:2 May}: {items}, last {items[2]}")
    row = {"order code": ["{day} \\1"], "day": ["2027-01-05"], "items": ["tea", "jam"]}
    assert template.filled(row) == "{{day} \\1} on 5 January: tea, jam, last jam"
    assert template.filled({**row, "items": ["tea"]}) is None
    assert Template.of("{a}. Then {b}.").filled({"a": ["Go."], "b": ["stop"]}) == "Go. Then stop."
    assert Template.of("{a[1]} and {a[2]}").filled({"a": ["x", "y", "z"]}) is None
