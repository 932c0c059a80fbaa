import pytest

from data_prep import text
from data_prep.errors import DataError
from data_prep.text import read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "content", ["", "£5", "€", "café", "I’m “here”\nÇa va?\n", "# coding: koi8-r é"]
)
def test_short_files_come_out_right(write, content, encoding):
    assert read_text(write("a.txt", content.replace("\n", "\r\n").encode(encoding))) == content


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("lead", range(60, 70))
def test_an_accent_anywhere_decides(write, monkeypatch, lead, encoding):
    monkeypatch.setattr(text, "_SAMPLE_BYTES", 16)
    content = "a" * lead + "€€é€ b"
    assert read_text(write("a.txt", content.encode(encoding))) == content


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("lead", range(4))
@pytest.mark.parametrize("words", ["😊é 中文 😊 да ", "ދި ވެ ހި ", "نعم لا "])
def test_a_sample_splits_no_character(write, monkeypatch, words, lead, encoding):
    monkeypatch.setattr(text, "_SAMPLE_BYTES", 32)
    content = "a" * lead + words * 9
    assert read_text(write("a.txt", f"\ufeff{content}".encode(encoding))) == content


@pytest.mark.parametrize("content", ["→←↑↓ ©®", "Ã© is é", "ñÑñÑ", "\x1b[1m§\x07", "aя bж"])
def test_valid_utf8_is_read_as_such_however_odd(write, content):
    assert read_text(write("a.txt", content)) == content


def test_other_encodings_are_named(write):
    assert read_text(write("a.txt", "Привет".encode("cp1251")), "cp1251") == "Привет"
    unmarked = write("b.txt", "hello".encode("utf-16-le"))
    with pytest.raises(DataError, match="not text in UTF-8"):
        read_text(unmarked)
    with pytest.raises(DataError, match="no text encoding called"):
        read_text(unmarked, "klingon")
    with pytest.raises(DataError, match="cannot be decoded"):
        read_text(write("c.txt", b"\xe9"), "utf-8")
