"""Miniatures of the official releases, served on loopback."""

import hashlib
import json

import pytest

from data_prep.corpora import CORPORA
from data_prep.dataset import PreparedData
from data_prep.errors import DataError
from data_prep.prepare import builtin_data

multiwoz, sgd = CORPORA["multiwoz"], CORPORA["sgd"]
cornell, dailydialog = CORPORA["cornell"], CORPORA["dailydialog"]


@pytest.fixture(autouse=True)
def mirror(server, monkeypatch):
    monkeypatch.setattr(multiwoz, "url", server.url)
    monkeypatch.setattr(cornell, "url", f"{server.url}/release.zip")
    monkeypatch.setattr(dailydialog, "url", f"{server.url}/release.zip")
    monkeypatch.setattr(dailydialog, "references_url", f"{server.url}/multireftest.json")


@pytest.fixture
def serve_zip(write, zipped, monkeypatch):
    def serve(corpus, files):
        content = zipped(files)
        monkeypatch.setattr(corpus, "sha256", hashlib.sha256(content).hexdigest())
        return write("served/release.zip", content)

    return serve


def test_multiwoz(write, run, server, monkeypatch, tmp_path):
    monkeypatch.setattr(multiwoz, "file_counts", {"train": 2, "dev": 1, "test": 1})
    acts = {}
    for name in (
        "train/dialogues_001",
        "train/dialogues_002",
        "dev/dialogues_001",
        "test/dialogues_001",
    ):
        said = [("USER", "A room?"), ("SYSTEM", f"In {name}."), ("USER", "Fine.")]
        turns = [{"turn_id": str(n), "speaker": s, "utterance": u} for n, (s, u) in enumerate(said)]
        write(f"served/{name}.json", json.dumps([{"dialogue_id": name, "turns": turns}], indent=2))
        acts[name] = {
            "1": {"dialog_act": {"Hotel-Request": [], "Hotel-Inform": [], "Taxi-Inform": []}}
        }
    assert run(tmp_path / "served").data.acts == []

    with pytest.raises(DataError, match=r"Cannot download .*dialog_acts\.json"):
        run("multiwoz")
    write("served/dialog_acts.json", json.dumps(acts))
    with pytest.raises(DataError, match="not the official release"):
        run("multiwoz")
    assert len(server.requests) == 6  # the second try fetched only what was missing

    monkeypatch.setattr(multiwoz, "dialogue_counts", {"train": 2, "validation": 1, "test": 1})
    result = run("multiwoz", holdout=0.49)
    assert result.report["examples"] == {"train": 2, "validation": 1, "test": 1}
    assert result.data.acts == ["inform+request"]
    assert result.rows[0]["acts"] == [None, "inform+request", None]
    assert run("MultiWOZ", respond="all").report["examples"]["train"] == 4
    assert len(server.requests) == 11


def test_sgd(write, run, server, monkeypatch):
    monkeypatch.setattr(sgd, "url", server.url)
    monkeypatch.setattr(sgd, "file_counts", {"train": 1, "dev": 1, "test": 1})
    turns = [{"speaker": who, "utterance": "Hi.", "frames": []} for who in ("USER", "SYSTEM")]
    for split in sgd.file_counts:
        write(f"served/{split}/dialogues_001.json", [[{"dialogue_id": "1_0", "turns": turns}]])
    with pytest.raises(DataError, match="not the official release"):
        run("sgd")
    monkeypatch.setattr(sgd, "dialogue_counts", {"train": 1, "validation": 1, "test": 1})
    assert run("sgd").report["examples"] == sgd.dialogue_counts


def test_cornell(serve_zip, run, server, monkeypatch):
    texts = [
        "It\x92s <u>mine</u>\t\x97 <all> mine.",
        "&quot;Caf\xe9&quot;, it\xeds not.",
        "",
        "Left",
        "Right",
    ]
    lines = [f"L{n}|u{n % 2}|m0|NAME{n % 2}|{text}\n" for n, text in enumerate(texts)]
    files = {
        "movie_lines.txt": "".join(reversed(lines)),
        "movie_conversations.txt": "u0|u1|m0|['L0', 'L1', 'L2', 'L3', 'L4']\n",
        "README.txt": "About\nthis",
    }
    fields = {
        f"corpus/{n}": t.replace("|", " +++$+++ ").encode("latin-1") for n, t in files.items()
    }
    archive = serve_zip(cornell, fields)
    with monkeypatch.context() as patch, pytest.raises(DataError, match="SHA256"):
        patch.setattr(cornell, "sha256", "0" * 64)
        run("cornell")
    for source in ("cornell", "cornell", archive):
        assert run(source).turns == [
            ["It’s mine — all mine.", '"Café", it\'s not.'],
            ["Left", "Right"],
        ]
    assert len(server.requests) == 2


def test_dailydialog(serve_zip, write, run, zipped):
    splits = {
        "train": ("Tea ? __eou__ Yes . __eou__\nA __eou__ B __eou__ C __eou__\n", "2 1 \n1 1 \n"),
        "validation": ("Go . __eou__ I will . __eou__\n", "3 4 \n"),
        "test": ("Milk ? __eou__ I don't . __eou__\n", "2 1 \n"),
    }
    files = {"release/dialogues_text.txt": "".join(text for text, _ in splits.values())}
    for split, (text, acts) in splits.items():
        inner = {f"{split}/dialogues_{split}.txt": text, f"{split}/dialogues_act_{split}.txt": acts}
        files[f"release/{split}.zip"] = zipped(inner)
    archive = serve_zip(dailydialog, files)
    turns = [
        {"text": "Milk ?", "responses": ["i do n't .", "a drop", "lots"]},
        {"text": "I don't ."},
    ]
    write("served/multireftest.json", [{"dialogue": turns}])

    result = run("dailydialog")
    assert result.report["examples"] == {"train": 3, "validation": 1, "test": 1}
    assert [row["acts"] for row in result.rows[:3]] == [
        ["question", "inform"],
        [None, None, None],
        ["directive", "commissive"],
    ]
    assert "line 2 has 3 turns and 2 acts" in result.warnings
    assert result.data.split("test").references(0) == ["I don't .", "a drop", "lots"]
    assert run(archive).turns == result.turns

    turns[0]["responses"][0] = "another dialogue's reply"
    write("served/multireftest.json", [{"dialogue": turns}])
    with pytest.raises(DataError, match="not the dialogue on the same line"):
        run(archive.parent)


def test_the_built_in_corpus_is_screened_and_prepared_once(write, monkeypatch):
    turns = ["Hi|there", "Hey", "I am a@example.org", "Oh", "word " * 21, "Hm", "You midget", "Bye"]
    messages = [[{"text": text} for text in turn.split("|")] for turn in turns]
    file = write("dataset.json", json.dumps({"id": {"messages": messages}}))
    monkeypatch.setattr(CORPORA["chitchat"], "fetch", lambda: file)
    data = PreparedData(builtin_data())
    stored = [row["turns"] for row in data.split("train").dialogues()]
    assert stored == [["Hi there", "Hey"], ["Oh", turns[4].strip(), "Hm"]]
    assert data.manifest["report"]["dropped"] == {
        "personal_details": 1,
        "offensive_word": 1,
        "message_without_reply": 1,
        "beside_dropped_turn": 4,
        "long_reply": 1,
    }
    file.unlink()
    assert builtin_data() == data.location
