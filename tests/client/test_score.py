import json
import sys

import pytest

from client.cli import main
from pcvae.metrics.scores import score_replies

FILES = {
    "replies.txt": "The café opens at nine.\n\n",
    "first.txt": "The café opens at ten.\nGoodbye.\n",
    "second.txt": "It opens at nine.\n\n",
    "short.txt": "Hello.\n",
    "vectors.txt": "nine 1 0\nten 0.6 0.8\n",
    "foreign.txt": "neun 1 0\nzehn 0.6 0.8\n",
}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    monkeypatch.chdir(tmp_path)

    def run_score(options):
        arguments = f"pcvae score --hypotheses replies.txt --references first.txt {options}"
        monkeypatch.setattr(sys, "argv", arguments.split())
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run_score


def test_json_holds_the_scores_against_every_reference(run):
    status, output, _ = run("--references second.txt --json")
    references = [["The café opens at ten.", "It opens at nine."], ["Goodbye."]]
    assert status == 0
    assert json.loads(output) == score_replies(["The café opens at nine.", ""], references)


def test_the_table_shows_the_same_scores(run):
    scores = json.loads(run("--json")[1])
    table = dict(line.split(maxsplit=1) for line in run("")[1].splitlines())
    assert list(table) == list(scores)
    assert float(table["bleu"]) == round(scores["bleu"], 2)


def test_word_vectors_add_embedding_scores_and_their_source(run):
    scores = json.loads(run("--word-vectors vectors.txt --json")[1])
    assert scores["embedding_average"] == pytest.approx(0.6 / 2)
    assert scores["word_vectors"] == "vectors.txt (2 of 8 words found)"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_files_saved_on_windows_score_the_same(run, tmp_path, encoding):
    expected = run("--json")
    (tmp_path / "replies.txt").write_text(FILES["replies.txt"], encoding, newline="\r\n")
    assert run("--json") == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--references short.txt", "first.txt has 2 lines but short.txt has 1"),
        ("--references missing.txt", "missing.txt"),
        ("--word-vectors missing.txt", "missing.txt"),
        ("--word-vectors foreign.txt", "foreign.txt"),
    ],
)
def test_a_mistake_exits_with_status_2_and_names_its_cause(run, options, cause):
    status, output, errors = run(f"{options} --json")
    assert (status, output) == (2, "")
    assert cause in errors
