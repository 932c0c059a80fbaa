import functools
import http.server
import io
import itertools
import json
import threading
import zipfile
from types import SimpleNamespace

import pytest

from data_prep.dataset import PreparedData
from data_prep.dialogue import SPLITS
from data_prep.options import PrepareOptions
from data_prep.prepare import prepare


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PCVAE_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def write(tmp_path):
    """Write text or bytes as they are, and anything else as JSON lines."""

    def write_file(name, content):
        if not isinstance(content, str | bytes):
            content = "".join(json.dumps(record) + "\n" for record in content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def run(tmp_path):
    """Prepare a source. With nothing held out, dialogues stay in the order of the file."""
    numbers = itertools.count()

    def run_prepare(source, holdout=0.0, **options):
        out = tmp_path / f"out-{next(numbers)}"
        report = prepare(source, out, PrepareOptions(holdout=holdout, **options))
        for counts in report["counts"].values():
            assert counts["read"] == counts["kept"] + counts["dropped"]
        data = PreparedData(out)
        rows = [row for split in SPLITS for row in data.split(split).dialogues()]
        train = data.split("train")
        return SimpleNamespace(
            report=report,
            data=data,
            rows=rows,
            turns=[row["turns"] for row in rows],
            speakers=[row["speakers"] for row in rows],
            pairs=sorted(
                (row["turns"][n - 1], row["turns"][n]) for row in rows for n in row["replies"]
            ),
            dropped=report["dropped"],
            replies=(train.references(example)[0] for example in range(len(train))),
            warnings=" ".join(report["warnings"]),
        )

    return run_prepare


@pytest.fixture
def read(write, run):
    return lambda name, content, **options: run(write(name, content), **options)


@pytest.fixture
def chats():
    def make(count, start=0):
        return [
            [f"Any trains to town {n}?", f"Train TR{n} leaves soon.", "Thanks.", f"Bye, guest {n}."]
            for n in range(start, start + count)
        ]

    return make


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves tmp_path/served on loopback, and lists what was asked for."""
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(Handler, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{running.server_port}", requests=requests)
        running.shutdown()


@pytest.fixture
def zipped():
    def pack(files):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return buffer.getvalue()

    return pack
