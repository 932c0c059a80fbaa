import pytest

from data_prep import word_vectors
from data_prep.errors import DataError
from data_prep.word_vectors import read_word_vectors

VECTORS = "the 1 2\n. . . 9 9\n. 0.5 -1e-1\ncafé 3 4\nunwanted 5 6\n"
EXPECTED = {"the": [1, 2], ".": [0.5, pytest.approx(-0.1)], "café": [3, 4]}


def load(source, **options):
    found = read_word_vectors(source, ["the", ".", "café", "absent"], **options)
    return {word: vector.tolist() for word, vector in found.items()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("content", [VECTORS, "5 2\n" + VECTORS.replace("\n", " \r\n\r\n")])
def test_a_text_file(write, content, encoding):
    assert load(write("v.txt", content.encode(encoding))) == EXPECTED


def test_a_zip(write, zipped):
    assert load(write("one.zip", zipped({"v.txt": VECTORS}))) == EXPECTED
    several = write("two.zip", zipped({"g.1d.txt": "the 7\n", "g.2d.txt": VECTORS}))
    assert load(several / "g.2d.txt") == load(several, dimensions=2) == EXPECTED
    with pytest.raises(DataError, match=r"holds g\.1d\.txt, g\.2d\.txt"):
        load(several)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("a 1 2\nthe 1\n", "line 2"),
        ("a 1 2\nthe 1 nan\n", "line 2"),
        ("Dear Sir,\n", "line 1"),
    ],
)
def test_a_broken_file_is_refused(write, content, cause):
    with pytest.raises(DataError, match=cause):
        load(write("v.txt", content))


def test_a_name_is_downloaded_once(server, write, zipped, monkeypatch):
    monkeypatch.setattr(word_vectors, "GLOVE_URL", f"{server.url}/glove.zip")
    write("served/glove.zip", "<html>Please log in</html>")
    with pytest.raises(DataError, match="not the official release"):
        load("glove.6B.200d")
    write("served/glove.zip", zipped({"glove.6B.50d.txt": "the 7", "glove.6B.200d.txt": VECTORS}))
    assert load("glove.6B.200d") == EXPECTED and load("glove.6B.50d") == {"the": [7]}
    assert len(server.requests) == 2


def test_real_glove(corpora):
    assert len(load(corpora / "glove/glove.6B.50d.first10k.txt")["the"]) == 50
