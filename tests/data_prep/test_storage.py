import pickle
import uuid
from pathlib import Path

import pytest

from data_prep.errors import StorageError
from data_prep.storage import Location


@pytest.fixture(params=["local", "uri"])
def root(request, tmp_path):
    return Location(tmp_path / "new" if request.param == "local" else f"mock:///{uuid.uuid4().hex}")


def test_files_and_folders_come_and_go(root):
    assert not root.exists() and root.children() == []
    (root / "a b" / "one.json").write_json({"é": 1})
    (root / "two.gz").write_bytes(b"as it is")
    assert [child.name for child in root.children()] == ["a b", "two.gz"]
    assert (root / "a b/one.json").read_json() == {"é": 1}
    assert (root / "two.gz").read_bytes() == b"as it is"
    assert (root / "a b").is_dir() and not (root / "two.gz").is_dir()
    for name in ("a b", "two.gz", "missing"):
        (root / name).remove()
    assert root.children() == []


def test_a_file_or_a_folder_moves_whole(root):
    for name in ("from/a", "from/deep/b", "c"):
        (root / name).write_bytes(name.encode())
    (root / "from").move(root / "new" / "to")
    (root / "c").move(root / "new/to/a")
    assert root.children() == [root / "new"]
    assert (root / "new/to/a").read_bytes() == b"c"
    assert (root / "new/to/deep/b").read_bytes() == b"from/deep/b"


def test_failures_are_storage_errors(root):
    with pytest.raises(StorageError, match="Cannot read"):
        (root / "missing").read_bytes()
    (root / "half.json").write_bytes(b"{")
    with pytest.raises(StorageError, match="not valid JSON"):
        (root / "half.json").read_json()
    with pytest.raises(StorageError, match="Cannot look at"):
        Location("unheard://of/scheme").exists()


def test_a_uri_keeps_its_query():
    root = Location("s3://bucket/data/?endpoint_override=127.0.0.1:9000")
    child = root / "shards" / "a?b"
    assert str(child) == "s3://bucket/data/shards/a%3Fb?endpoint_override=127.0.0.1:9000"
    assert (child.name, child.parent.parent, child.is_local) == ("a?b", root, False)
    assert Location(str(child)) == pickle.loads(pickle.dumps(child)) == child
    assert root.parent.parent == root.parent


def test_local_paths_become_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Location("a/../b").local_path == tmp_path / "b"
    assert Location("~/b").local_path == Path.home() / "b"
    assert Location((tmp_path / "a b").as_uri()) == Location("a b")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    file = Location(tmp_path / "file")
    file.write_bytes(b"old")
    with pytest.raises(TypeError):
        file.write_bytes("not bytes")
    assert file.read_bytes() == b"old" and file.parent.children() == [file]
