import json
import re
import sys
from collections import Counter
from dataclasses import fields
from pathlib import Path

import pytest

from client.cli import main
from data_prep.prepare import PrepareOptions, prepare
from data_prep.tally import REASONS

DOCS = Path(__file__).parents[2] / "docs/data.md"
CHATS = "".join(
    f"Ann: [red]Order\x1b[2J {n}?\nAgent: On its way.\nAnn: Thanks.\nBo: Ring 01632 960123.\n\n"
    for n in range(40)
)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    (tmp_path / "chats.txt").write_text(CHATS)
    monkeypatch.chdir(tmp_path)

    def run_command(arguments, command="prepare"):
        monkeypatch.setattr(sys, "argv", ["pcvae", command, *arguments.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run_command


def test_json_is_alone_on_standard_output(run):
    status, out, err = run("chats.txt --out data --json --assistant Agent Bo")
    report = json.loads(out)
    assert (status, report["dialogues"], report["dropped"]) == (0, 40, {})
    assert sum(report["examples"].values()) == 80 and report["learnt"] == {"Agent": 40, "Bo": 40}
    assert "Warning: The text holds what look like personal details (40 phone)" in err


def test_the_summary_shows_users_text_as_text(run):
    status, out, _ = run("chats.txt --out data --redact --redact-pattern Thanks")
    assert status == 0 and "160 read = 160 kept + 0 dropped" in out
    assert "Ann: [red]Order\\x1b[2J" in out and "> Ann: <redacted>." in out
    assert "pcvae train --data data" in out


def test_facts_and_the_reading_are_shown_with_the_examples(run):
    rows = "".join(f"{n},Ann,Where?,sent,9\n{n},Bo,Sent.,sent,9\n" for n in range(9))
    Path("a.csv").write_text("ticket,author,text,status,price\n" + rows)
    status, out, _ = run("a.csv --facts-column status price --assistant Bo Ann --out data")
    assert status == 0 and '(facts): {"status":"sent","price":"9"}' in out
    assert "a blank line ends a dialogue" in run("chats.txt --out data")[1]


def test_inspect_repeats_the_report(run):
    summary = run("chats.txt --out data")[1]
    assert summary.split("Next")[0] in run("data", "inspect")[1]
    report = run("chats.txt --out data --json")[1]
    assert run("data --json", "inspect") == (0, report, "")


@pytest.mark.parametrize("flags", ["--dump", "--dump --json"])
def test_inspect_dumps_every_dialogue_as_read(run, flags):
    report = json.loads(run("chats.txt --out data --json --assistant Agent")[1])
    status, out, _ = run(f"data {flags}", "inspect")
    rows = [json.loads(line) for line in out.splitlines()]
    assert status == 0 and "\x1b" not in out
    assert Counter(row.pop("split") for row in rows) == report["examples"]
    assert (
        len(rows) == 40
        and {
            "turns": ["[red]Order\x1b[2J 7?", "On its way.", "Thanks.", "Ring 01632 960123."],
            "speakers": ["Ann", "Agent", "Ann", "Bo"],
            "acts": [None] * 4,
            "replies": [1],
            "facts": [],
        }
        in rows
    )


@pytest.mark.parametrize("flags", ["", "--json", "--dump"])
@pytest.mark.parametrize("damaged", ["manifest.json", "test-*"])
def test_inspect_names_damage(run, flags, damaged):
    run("chats.txt --out data")
    next(Path("data").rglob(damaged)).write_bytes(b"{")
    status, out, err = run(f"data {flags}", "inspect")
    assert (status, out) == (2, "") and "is damaged" in err


def test_only_prepared_data_can_be_dumped(run):
    status, out, err = run("chats.txt --dump", "inspect")
    assert (status, out) == (2, "") and "no prepared data" in err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("missing.txt", "no file, folder or corpus called missing.txt"),
        ("chats.txt other.txt", "Give one SOURCE"),
        ("chats.txt --assistant Nobody", "matches nobody"),
        ("chats.txt --assistant Bo --respond all", "Give only one"),
        ("chats.txt --respond both", "must be one of: all, assistant"),
        ("chats.txt --format cornell", "does not hold the files of cornell"),
        ("chats.txt --encoding klingon", "no text encoding"),
        ("chats.txt --redact-pattern (", "not a regular expression"),
        ("chats.txt --holdout 0.5", "below 0.5"),
        ("chats.txt --vocabulary-size 5", "at least 6"),
        ("chats.txt --ray-address head", "HOST:PORT"),
    ],
)
def test_a_mistake_exits_with_its_cause(run, arguments, cause):
    status, out, err = run(f"{arguments} --out data")
    assert (status, out) == (2, "") and cause in err
    assert not Path("data").exists()


def test_the_docs_name_every_option_and_reason():
    page = DOCS.read_text(encoding="utf-8")
    options = [f"`--{field.name.replace('_', '-')}" for field in fields(PrepareOptions)]
    assert [name for name in [*options, *REASONS] if name not in page] == []


def test_every_example_in_the_docs_is_read(tmp_path):
    page = DOCS.read_text(encoding="utf-8")
    examples = re.findall(r"^```(jsonl?|csv|tsv|txt)\n(.*?)```", page, re.DOTALL | re.MULTILINE)
    assert {kind for kind, _ in examples} == {"json", "jsonl", "csv", "tsv", "txt"}
    for kind, content in examples:
        (file := tmp_path / f"example.{kind}").write_text(content, encoding="utf-8")
        report = prepare(file, tmp_path / "data", PrepareOptions(holdout=0))
        assert report["dialogues"] >= 2 and content.count("\n") == 5
