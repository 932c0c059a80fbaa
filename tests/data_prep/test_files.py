import gzip

import pytest

from data_prep import limits
from data_prep.errors import DataError


def test_a_folder_or_its_zip_gives_every_known_file(write, run, zipped, tmp_path):
    files = {
        "a.txt": b"a\nb\n",
        "b.csv.gz": gzip.compress(b"context,response\nc,d\n"),
        "more/c.zip": zipped({"../../d.jsonl": "junk", "e.JSON": '[["e", "f"]]'}),
        "README.txt": b"About\nthis\n",
        "photo.png": b"\0",
        ".hidden.txt": b"x\ny\n",
        "__MACOSX/a.txt": b"\0",
    }
    for name, content in files.items():
        write(f"in/{name}", content)
    for source in (tmp_path / "in", write("in.zip", zipped(files))):
        result = run(source)
        assert result.turns == [["a", "b"], ["c", "d"], ["e", "f"]]
        assert "README.txt" in result.warnings and "photo.png" in result.warnings


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("export", '["a", "b"]'),
        ("a.txt", '{"messages": ["a", "b"]}'),
        ("a.txt", "Context\tResponse\na\tb"),
        ("dialogues_train.TXT", "a __eou__ b __eou__"),
        ("a.log", "a\nb"),
    ],
)
def test_content_gives_the_format_when_the_name_does_not(read, name, content):
    assert read(name, content).turns == [["a", "b"]]


def test_format_overrides_the_name(read):
    assert read("a.csv", "question,answer\na,b", format="text").turns == [
        ["question,answer", "a,b"]
    ]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xlsx", b"PK", "Save it as CSV"),
        ("a.txt", "a __eou__ b __eou__\nc __eou__ d __eou__", "DailyDialog's format"),
        ("a.txt", "L1 +++$+++ a\nL2 +++$+++ b", "Cornell's format"),
        ("a.zip", b"PK", "cannot be unpacked"),
        ("a.txt.gz", gzip.compress(b"a\nb\n" * 99)[:-9], "cannot be unpacked"),
        ("a.parquet", b"PAR1", "cannot be read as Parquet"),
        ("a.txt", b"\x89PNG\0\0", "is not text"),
        ("a.txt", "a\nb".encode("utf-16")[:-1], "cut short"),
    ],
)
def test_an_unreadable_file_is_named(read, name, content, cause):
    with pytest.raises(DataError, match=f"{name} .*{cause}"):
        read(name, content)


def test_a_missing_source_suggests_a_corpus(run):
    with pytest.raises(DataError, match="Did you mean multiwoz"):
        run("multiwos")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "a" * 3000, "line 1: this record is larger"),
        ("a.jsonl", [["a", "b"], ["a" * 3000]], "line 2: this record is larger"),
        ("a.json", '[\n{"messages": ["' + "a" * 3000, "line 2: this record is larger"),
        ("a.csv", 'context,response\na,"b\n' + "c\n" * 3000, "line 2: this record is larger"),
        ("a.txt", "a\n" * 51, "line 1: this dialogue is larger"),
        ("a.txt", ("a" * 99 + "\n") * 30, "line 1: this dialogue is larger"),
        ("a.json", [["a"] * 51], "line 1: this dialogue is larger"),
        ("a.jsonl", [{"messages": ["a"] * 51}], "line 1: this dialogue is larger"),
        ("a.csv", "id,text\n" + "1,a\n2,b\n" * 51, "line 2: this dialogue is larger"),
        ("a.jsonl", '["a", "b"]\n' + "[" * 101 + "]" * 101, "line 2: the JSON is nested deeper"),
        ("a.json", "[" * 100_000, "nested deeper"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_limits_refuse_even_with_skip_bad(read, monkeypatch, name, content, cause):
    monkeypatch.setattr(limits, "MAX_RECORD_BYTES", 2000)
    monkeypatch.setattr(limits, "MAX_DIALOGUE_MESSAGES", 50)
    with pytest.raises(DataError, match=cause):
        read(name, content, skip_bad=True)


def test_an_archive_may_not_unpack_without_end(read, zipped, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 2**16)
    text = b"\n" * 2**20
    archives = {
        "a.txt.gz": gzip.compress(text),
        "a.zip": zipped({"a.txt": text}),
        "b.zip": zipped({f"{n}.zip": zipped({"a.txt": text[: 2**16 - 9999]}) for n in range(9)}),
    }
    for name, content in archives.items():
        with pytest.raises(DataError, match="unpacks to more than the limit"):
            read(name, content)
