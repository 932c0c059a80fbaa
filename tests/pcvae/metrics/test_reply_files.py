import pytest

from data_prep.errors import DataError
from pcvae.metrics.inputs import read_reply_files


@pytest.fixture
def read(tmp_path):
    def write_and_read(*texts):
        paths = [tmp_path / f"{i}.txt" for i in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.encode())
        return read_reply_files(str(paths[0]), [str(path) for path in paths[1:]])

    return write_and_read


@pytest.mark.parametrize(
    "text", ["a\nb\n", "a\nb", "a\r\nb\r\n", "a\rb\r", "\ufeffa\nb\n", " a\t\nb \n\n \n"]
)
def test_any_way_of_saving_reads_the_same(read, text):
    assert read(text, "x\ny\n") == (["a", "b"], [["x"], ["y"]])
    assert read("x\ny\n", text) == (["x", "y"], [["a"], ["b"]])


@pytest.mark.parametrize("separator", "\v\f\x1c\x85\u2028\u2029")
def test_only_real_line_ends_split(read, separator):
    replies, _ = read(f"one{separator}reply\n", "x\n")
    assert [reply.split() for reply in replies] == [["one", "reply"]]


def test_decomposed_accents_are_composed(read):
    assert read("cafe\u0301", "caf\xe9") == (["caf\xe9"], [["caf\xe9"]])


def test_a_blank_line_is_an_empty_reply(read):
    assert read("\nb\n\n", "x\ny\nz\n") == (["", "b", ""], [["x"], ["y"], ["z"]])
    assert read("\n", "x\n") == ([""], [["x"]])


def test_a_blank_reference_is_left_out_unless_there_is_no_other(read):
    assert read("a\nb\nc\n", "x\n\n\n", "y\nz\n\n")[1] == [["x", "y"], ["z"], [""]]


def test_a_line_blank_in_every_file_is_skipped(read):
    assert read("a\n\nb\n\n", "x\n\ny\n\n") == (["a", "b"], [["x"], ["y"]])


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["", "x\n"], r"0\.txt is empty"),
        (["a\n", "x\n", ""], r"2\.txt is empty"),
        (["a\n", "\n"], r"1\.txt has only blank lines"),
        (["a\n\nb\n", "x\ny\n"], r"0\.txt has 3 lines but .*1\.txt has 2\."),
        (["a\nb\n", "x\ny\n", "z\n"], r"0\.txt has 2 lines but .*2\.txt has 1\."),
        (["a\n", "x\ny\n"], r"1\.txt has 2 lines but .*0\.txt has 1\."),
    ],
)
def test_empty_and_mismatched_files_are_refused(read, texts, message):
    with pytest.raises(DataError, match=message):
        read(*texts)
