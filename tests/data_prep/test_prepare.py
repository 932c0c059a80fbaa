import json
import pickle
import uuid

import pytest

from data_prep import prepare as preparation
from data_prep import shards
from data_prep.dataset import PreparedData, Window
from data_prep.errors import DataError, StorageError
from data_prep.options import PrepareOptions
from data_prep.parallel import process_map, submitted_ahead
from data_prep.prepare import prepare
from data_prep.storage import Location
from data_prep.tokenizer import tokenize
from data_prep.vocabulary import UNK


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(preparation, "_CHUNK_CHARACTERS", 1000)
    monkeypatch.setattr(shards, "SHARD_BYTES", 3000)


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def splits_of(result):
    return {row["turns"][0]: row["split"] for row in result.rows}


def test_windows_tokens_and_texts_agree_across_shards(read, small_shards):
    dialogues = [[f"turn {t} of {d}" for t in range(2 + d % 4)] for d in range(90)]
    data = pickle.loads(pickle.dumps(read("a.jsonl", dialogues).data))
    train, texts = data.split("train"), [text for turns in dialogues for text in turns]
    assert len(data.manifest["shards"]["train"]) > 2 and train.turn_count == len(texts)
    windows, first = [], 0
    for turns in dialogues:
        windows += [Window(first, first + n, first + len(turns)) for n in range(1, len(turns))]
        first += len(turns)
    assert [train.window(example) for example in range(len(train))] == windows
    for turn, text in enumerate(texts):
        assert (train.text(turn), train.act(turn)) == (text, None)
        assert data.vocabulary.decode(train.tokens(turn)) == tokenize(text)
    assert not train.tokens(0).flags.owndata
    with pytest.raises(IndexError):
        train.window(len(train))


def test_output_is_identical_for_any_number_of_processes(write, chats, tmp_path, small_shards):
    source = write("a.jsonl", chats(120))
    for processes in (1, 2):
        prepare(source, tmp_path / str(processes), map=process_map(processes))
    assert contents(tmp_path / "1") == contents(tmp_path / "2")


def test_only_a_few_chunks_are_held_at_a_time():
    started = []
    jobs = submitted_ahead((started.append(n) or n for n in range(100)), 3)
    assert (next(jobs), len(started)) == (0, 4) and list(jobs) == list(range(1, 100))


def test_the_fingerprint_follows_the_content_alone(read, chats, request):
    fingerprint = read("a.jsonl", chats(60)).data.fingerprint
    request.getfixturevalue("small_shards")
    assert read("b.txt", "\n\n".join(map("\n".join, chats(60)))).data.fingerprint == fingerprint
    assert read("a.jsonl", chats(60), max_reply_words=3).data.fingerprint != fingerprint


def test_adding_data_moves_no_dialogue(read, chats):
    before = splits_of(read("a.jsonl", chats(200), holdout=0.1))
    after = splits_of(read("b.jsonl", (chats(200, 200) + chats(200))[::-1], holdout=0.1))
    assert before.items() <= after.items()
    assert all(20 < list(after.values()).count(split) < 60 for split in ("validation", "test"))


@pytest.mark.parametrize(
    "names",
    [
        ("train.jsonl", "valid.jsonl", "test.jsonl"),
        ("chats_train.jsonl", "Dev.jsonl", "test-00000-of-00001.jsonl"),
        ("training/1.jsonl", "validation/1.jsonl", "test/1.jsonl"),
    ],
)
def test_file_names_give_the_splits(write, run, chats, tmp_path, names):
    for number, name in enumerate(names):
        write(f"in/{name}", chats(30 - 10 * number, 100 * number))
    result = run(tmp_path / "in", holdout=0.1)
    assert result.report["examples"] == {"train": 90, "validation": 60, "test": 30}
    assert "tr0" in result.data.vocabulary and "tr100" not in result.data.vocabulary
    validation = result.data.split("validation")
    unknown = sum((validation.tokens(turn) == UNK).sum() for turn in range(80))
    assert unknown == 60 and result.report["splits"]["validation"]["unknown_rate"] == 3 / 18


def test_only_the_papers_presets_are_told_to_enlarge_the_vocabulary(write, run, chats, tmp_path):
    write("in/train.jsonl", chats(30))
    write("in/valid.jsonl", chats(20, 100))
    (warning,) = [w for w in run(tmp_path / "in").report["warnings"] if "--vocabulary-size" in w]
    assert "The default model makes its own and copies unseen words" in warning
    assert "Only the paper's presets need more data, a larger --vocabulary-size" in warning


def test_a_split_with_no_file_comes_from_training(write, run, chats, tmp_path):
    write("in/train.jsonl", chats(100))
    alone = write("in/test.jsonl", chats(50, 100))
    examples = run(tmp_path / "in", holdout=0.1).report["examples"]
    assert examples["test"] == 150 and examples["validation"] == 300 - examples["train"] > 0
    assert run(alone, holdout=0.1).report["examples"]["train"] > 100


def test_overlap_is_counted_and_may_be_dropped(write, run, tmp_path):
    write("in/train.jsonl", [["a", "b", "c"], ["x", "y"]])
    write("in/test.jsonl", [["x", "y"], ["A", "b", "new"], ["other", "y"]])
    kept, dropped = run(tmp_path / "in"), run(tmp_path / "in", drop_overlap=True)
    assert kept.report["overlap"]["test"] == {"examples": 2, "dialogues": 1}
    assert kept.report["examples"]["test"] == 4 and "--drop-overlap" in kept.warnings
    test = dropped.data.split("test")
    assert [test.references(example) for example in range(len(test))] == [["new"], ["y"]]
    assert dropped.report["dropped"] == {"also_in_training": 2}


def test_the_report_shows_lengths_and_parsed_examples(read, chats):
    report = read("a.jsonl", chats(5)).report
    assert report["lengths"]["reply"] == {"mean": 4.0, "median": 5, "p95": 5, "max": 5}
    assert [sample["context"] for sample in report["samples"]] == [c[:2] for c in chats(3)]


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv", "a.txt"])
def test_an_empty_corpus_says_what_is_needed(read, name):
    with pytest.raises(DataError, match="at least two turns"):
        read(name, "\n")


def test_a_small_corpus_says_what_is_needed(read, chats):
    assert "at least 30 dialogues" in read("a.jsonl", chats(2)).warnings
    with pytest.raises(DataError, match=r"too small.*at least 30"):
        read("a.jsonl", chats(2), holdout=0.4999)


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json"])
def test_a_folder_that_we_did_not_write_is_left_alone(write, chats, tmp_path, name):
    source, theirs = write("a.jsonl", chats(9)), write(f"out/{name}", "{}")
    with pytest.raises(DataError, match="did not write"):
        prepare(source, theirs.parent)
    with pytest.raises(DataError, match="is a file"):
        prepare(source, theirs)
    assert contents(theirs.parent) == {name: b"{}"}


@pytest.mark.parametrize("failing", ["vocabulary.json", "train-", "manifest.json"])
def test_an_interrupted_run_leaves_the_earlier_output(write, chats, tmp_path, monkeypatch, failing):
    out, real = tmp_path / "out", Location.write_bytes
    first = prepare(write("a.jsonl", chats(20)), out)
    before = contents(out)

    def interrupted(location, data):
        if location.name.startswith(failing):
            raise KeyboardInterrupt
        real(location, data)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Location, "write_bytes", interrupted)
        prepare(write("b.jsonl", chats(30)), out)
    assert before.items() <= contents(out).items()
    assert len(PreparedData(out).split("train")) == first["examples"]["train"]

    write("out/notes.txt", "mine")
    final = prepare(write("c.jsonl", chats(40)), out)["fingerprint"]
    assert {p.name for p in out.iterdir()} == {"manifest.json", "notes.txt", f"shards-{final}"}


def test_output_inside_the_source_is_not_read_again(write, chats):
    folder = write("in/a.jsonl", chats(20)).parent
    assert prepare(folder, folder / "data") == prepare(folder, folder / "data")
    with pytest.raises(DataError, match="prepared data already"):
        prepare(folder / "data", folder / "again")


def test_shards_at_a_uri_are_fetched_once(write, chats, tmp_path):
    out = Location(f"mock:///{uuid.uuid4().hex}")
    prepare(write("a.jsonl", chats(9)), out, PrepareOptions(holdout=0))
    assert len(PreparedData(out).split("train")) == 27
    (copy,) = (tmp_path / "cache").rglob("*.arrow")
    copy.write_bytes(b"damaged")
    assert len(PreparedData(out).split("train")) == 27
    (out / f"shards-{copy.parent.name}" / copy.name).remove()
    assert len(PreparedData(out).split("train")) == 27
    copy.unlink()
    with pytest.raises(StorageError, match="Cannot read"):
        PreparedData(out).split("train")


@pytest.mark.parametrize(
    ("pattern", "damage", "cause"),
    [
        ("manifest.json", None, "no prepared data"),
        ("manifest.json", lambda data: data[:50], "damaged"),
        ("manifest.json", lambda data: data.replace(b'"shards"', b'"other"'), "damaged"),
        (
            "manifest.json",
            lambda data: json.dumps(json.loads(data) | {"format_version": 3}).encode(),
            "newer",
        ),
        ("vocabulary.json", lambda data: b"[]", "damaged"),
        ("train-*", None, "damaged"),
        ("train-*", lambda data: b"", "damaged"),
        ("train-*", lambda data: data.replace(b"Thanks", b"Thinks"), "damaged"),
    ],
)
def test_damage_is_named(read, chats, pattern, damage, cause):
    folder = read("a.jsonl", chats(3)).data.location.local_path
    (file,) = folder.rglob(pattern)
    file.write_bytes(damage(file.read_bytes())) if damage else file.unlink()
    with pytest.raises(DataError, match=cause):
        data = PreparedData(folder)
        data.split("train"), data.vocabulary
