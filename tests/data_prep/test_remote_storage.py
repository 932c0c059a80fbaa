"""Arrow's own S3 client, against a small server that can fail and that counts its requests."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
from pyarrow.fs import AwsStandardS3RetryStrategy, S3FileSystem

from data_prep import storage
from data_prep.dataset import PreparedData
from data_prep.errors import StorageError
from data_prep.storage import Location, OutageError
from pcvae.runs.heartbeat import HEARTBEAT, check_holder


class Handler(BaseHTTPRequestHandler):
    """`server.before(method)` may change the objects, or give a status to fail with."""

    protocol_version = "HTTP/1.1"

    def answer(self):
        server, key = self.server, unquote(urlsplit(self.path).path).removeprefix("/bucket/")
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.requests.append(self.command)
        status, content = server.before(self.command) or 200, b""
        if status == 200 and self.command == "PUT":
            server.objects[key] = sent
        elif status == 200:
            status, content = (200, server.objects[key]) if key in server.objects else (404, b"")
        if span := self.headers.get("Range"):
            first, last = map(int, span.removeprefix("bytes=").split("-"))
            content = content[first : last + 1]
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content * (self.command == "GET"))

    do_HEAD = do_GET = do_PUT = do_POST = answer

    def log_message(self, *arguments):
        pass


@pytest.fixture
def s3(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required")
    monkeypatch.setattr(storage, "_answered", set())
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.objects, server.requests, server.before = {}, [], lambda method: None
        query = f"region=us-east-1&scheme=http&endpoint_override=127.0.0.1:{server.server_port}"
        server.at = lambda path: Location(f"s3://key:secret@bucket/{path}?{query}")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def failing_s3(s3, monkeypatch):
    """Without Arrow's own six seconds of retries."""
    client = S3FileSystem(
        anonymous=True,
        allow_delayed_open=True,
        region="us-east-1",
        endpoint_override=f"http://127.0.0.1:{s3.server_port}",
        retry_strategy=AwsStandardS3RetryStrategy(max_attempts=1),
    )
    monkeypatch.setattr(storage, "_filesystem", lambda root, process: (client, "bucket"))
    return s3


def test_a_small_file_is_one_write_and_a_large_one_is_one_read(s3):
    s3.at("small").write_bytes(b"{}")
    s3.objects["large"] = bytes(2_000_000)
    assert len(s3.at("large").read_bytes()) == 2_000_000
    assert s3.requests == ["PUT", "HEAD", "GET"]


def test_a_hash_sign_is_part_of_a_name(s3, tmp_path):
    for name in ("one", "two"):
        (s3.at("data#2") / name).write_bytes(b"")
    assert list(s3.objects) == ["data#2/one", "data#2/two"]
    assert s3.at("data#2").name == Location(f"file://{tmp_path}/data#2").name == "data#2"


def test_a_heartbeat_that_grows_while_it_is_read_is_no_damage(s3):
    def beat(time):
        content = {"holder": "me", "host": "h", "pid": 1, "beat": 1, "time": time}
        content |= {"format": "pcvae-heartbeat", "format_version": 1}
        s3.objects[f"run/{HEARTBEAT}"] = json.dumps(content).encode()

    beat(1.5)
    s3.before = lambda method: beat(1.123456) if method == "GET" else None
    check_holder(s3.at("run"), "me")
    assert s3.requests.count("GET") == 2


def test_errors_that_may_pass_are_waited_out_once_the_store_has_answered(failing_s3):
    file, failures = failing_s3.at("file"), iter([503, None, 500, 503])
    failing_s3.before = lambda method: next(failures, None)
    with pytest.raises(OutageError, match="Check its address"):
        file.write_bytes(b"first")
    file.write_bytes(b"second")
    file.write_bytes(b"third")
    assert failing_s3.requests == ["PUT"] * 5 and file.read_bytes() == b"third"


def test_a_refusal_is_not_tried_again(s3):
    s3.at("file").write_bytes(b"old")
    s3.before = lambda method: 403
    with pytest.raises(StorageError, match="Cannot read"):
        s3.at("file").read_bytes()
    assert s3.requests == ["PUT", "HEAD"]


def test_an_outage_that_lasts_is_not_called_damage(failing_s3, monkeypatch):
    s3 = failing_s3
    s3.objects |= {"data/manifest.json": b"{}"}
    monkeypatch.setattr(storage, "OUTAGE_SECONDS", 0)
    monkeypatch.setattr(Location, "is_dir", lambda self: True)  # the server cannot list
    s3.before = lambda method: 503 if method == "GET" else None
    with pytest.raises(OutageError, match="does not answer"):
        PreparedData(s3.at("data"))
