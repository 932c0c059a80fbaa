import json
import os
import socket
import sys
from contextlib import suppress
from itertools import count

import openai
import pytest

from client.errors import ServeError
from client.server import feedback, jobs
from client.server.feedback import FeedbackFile
from tests.cluster.processes import Command, wait_until

ASKED = [{"role": "user", "content": "Any trains to Ely?"}]
RECORD = {"messages": ASKED, "offered": ["There is one at six."], "sent": "There is one at six."}


def post(client, headers=None, **changes):
    options = {"headers": headers or {}}
    return client.post("/feedback", body=RECORD | changes, cast_to=object, options=options)


@pytest.fixture
def keeper(start_server, toy_plans_run, tmp_path):
    file = FeedbackFile(tmp_path / "feedback.jsonl")
    return start_server(toy_plans_run, feedback=file, origins=["https://desk.example"])


def test_it_is_off_unless_asked_for(server):
    with pytest.raises(openai.NotFoundError, match="--feedback"):
        post(server.client)


def test_outcomes_are_counted_and_only_what_was_sent_is_learnt(keeper, pcvae_command, tmp_path):
    choices = [{"message": {"content": "Sorry, no."}, "abstained": True}]
    outcomes = [
        post(keeper.client, facts={"fare": 1.50}),
        post(keeper.client, sent="There is one at seven."),
        post(keeper.client, sent=None),
        post(keeper.client, offered=choices, sent="Try the bus."),
    ]
    assert [each["outcome"] for each in outcomes] == ["sent", "edited", "ignored", "unanswered"]
    assert keeper.metric("pcvae_feedback_total", outcome="edited") == 1
    assert (tmp_path / "feedback.jsonl").stat().st_mode & 0o077 == 0

    counts = json.loads(pcvae_command("inspect", "feedback.jsonl", "--json")[1])["feedback"]
    _, report, _ = pcvae_command("prepare", "feedback.jsonl", "--out=data", "--holdout=0", "--json")
    assert json.loads(report)["feedback"] == counts == dict.fromkeys(counts, 1)
    rows = map(json.loads, pcvae_command("inspect", "data", "--dump")[1].splitlines())
    learnt = [row["turns"][at] for row in rows for at in row["replies"]]
    assert learnt == ["There is one at six.", "There is one at seven.", "Try the bus."]


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({"headers": {"Authorization": "Bearer wrong"}}, 401),
        ({"headers": {"Origin": "https://other.example"}}, 403),
        ({"offered": "One text"}, 400),
        ({"offered": ["x"] * 17}, 400),
        ({"sent": "a\0b"}, 400),
        ({"messages": [*ASKED, {"role": "assistant", "content": "Yes."}]}, 400),
        ({"facts": "x" * 2**20}, 413),
    ],
)
def test_what_is_refused_is_not_stored(keeper, tmp_path, changes, status):
    with pytest.raises(openai.APIStatusError) as refusal:
        post(keeper.client, **changes)
    assert refusal.value.status_code == status and not (tmp_path / "feedback.jsonl").read_bytes()


def test_the_file_has_a_limit_and_can_be_moved_away(keeper, tmp_path, monkeypatch):
    monkeypatch.setattr(feedback, "MAX_FEEDBACK_BYTES", 300)
    post(keeper.client)
    with pytest.raises(openai.APIStatusError, match="507"):
        post(keeper.client)
    (tmp_path / "feedback.jsonl").rename(tmp_path / "january.jsonl")
    post(keeper.client)
    assert (tmp_path / "feedback.jsonl").read_text().count("\n") == 1


def test_a_cut_line_is_dropped_and_another_file_is_left_alone(tmp_path):
    file, line = tmp_path / "feedback.jsonl", b'{"format": "pcvae-feedback", "sent": null}'
    for end, kept in (line[:30], 1), (line, 2):
        file.write_bytes(line + b"\n" + end)
        FeedbackFile(file)
        assert file.read_bytes() == (line + b"\n") * kept
    file.write_bytes(b"Ticket,Author")
    with pytest.raises(ServeError, match="something else"):
        FeedbackFile(file)
    assert file.read_bytes() == b"Ticket,Author"


def test_no_acknowledged_line_is_lost_when_the_server_is_killed(toy_plans_run, tmp_path, pool):
    words = [sys.executable, "-c", "from client.cli import main; main()", "serve", toy_plans_run]
    numbers, acknowledged, file = count(), [], tmp_path / "feedback.jsonl"

    def flood():
        with suppress(openai.APIConnectionError):
            for text in map(str, numbers):
                post(client, sent=text)
                acknowledged.append(text)

    with Command([*words, "--port=0", "--feedback", file], os.environ) as command:
        url = command.wait_for(r"at (http://\S+)")[1]
        client = openai.OpenAI(base_url=url, api_key="none", max_retries=0)
        floods = [pool.submit(flood) for _ in range(4)]
        wait_until(lambda: len(acknowledged) > 30)
        command.process.kill()
        assert [each.result() for each in floods] == [None] * 4
    FeedbackFile(file)
    assert {json.loads(line)["sent"] for line in file.read_text().splitlines()} >= {*acknowledged}


def exchange(server, request):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(request)
        return b"".join(iter(lambda: connection.recv(2**16), b""))


def test_only_an_allowed_page_may_call(keeper):
    request = (
        b"OPTIONS /v1/chat/completions HTTP/1.1\r\nHost: a\r\nOrigin: %s\r\nConnection: close\r\n"
        b"Access-Control-Request-Method: POST\r\n"
        b"Access-Control-Request-Headers: authorization\r\n\r\n"
    )
    assert b"allow-origin: https://desk.example" in exchange(
        keeper, request % b"https://desk.example"
    )
    assert b"allow-origin" not in exchange(keeper, request % b"https://other.example")


@pytest.mark.parametrize("request_", [b"", b"GET /health HTTP/1.1\r\nHost"])
def test_half_sent_headers_are_dropped(server, monkeypatch, request_):
    monkeypatch.setattr(jobs, "MAX_HEADER_SECONDS", 0.05)
    assert exchange(server, request_) == b""
