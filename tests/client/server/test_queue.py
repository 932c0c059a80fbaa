import json
from http.client import HTTPConnection

import openai
import pytest

from tests.toy import REPLIES


def texts(completion):
    return [choice.message.content for choice in completion.choices]


def test_waiting_requests_are_decoded_together_each_as_if_alone(server, pool):
    hot = {"n": 3, "temperature": 2}
    asked = [(question, seed) for question in REPLIES for seed in (1, 2)]
    alone = [texts(server.ask(question, seed=seed, **hot)) for question, seed in asked]
    assert len(set(map(tuple, alone))) > len(REPLIES)  # so the seeds matter
    plain, batches = texts(server.ask()), server.metric("pcvae_batch_size_count")
    server.occupy(pool)
    waiting = [pool.submit(server.ask, question, seed=seed, **hot) for question, seed in asked]
    server.wait_for_queue(len(asked))
    unlike = pool.submit(server.ask)
    server.wait_for_queue(len(asked) + 1)
    server.model.gate.set()
    assert [texts(each.result()) for each in waiting] == alone
    assert texts(unlike.result()) == plain
    assert list(map(len, server.model.batches)) == [1, len(asked), 1]
    assert server.metric("pcvae_batch_size_count") == batches + 3


def test_a_full_queue_refuses_while_health_answers(start_server, toy_plans_run, pool):
    server = start_server(toy_plans_run, max_queue=2)
    accepted = [server.occupy(pool), pool.submit(server.ask), pool.submit(server.ask)]
    server.wait_for_queue(2)
    with pytest.raises(openai.RateLimitError) as refusal:
        server.ask()
    assert refusal.value.response.headers["Retry-After"] == "1"
    assert server.client.get(f"{server.root}/health", cast_to=object) == {"status": "ok"}
    server.model.gate.set()
    assert all(each.result().choices for each in accepted)
    counts = [server.metric("pcvae_requests_total", status=status) for status in ("200", "429")]
    assert counts == [3, 1]


def test_a_caller_that_hangs_up_leaves_the_queue(server, pool):
    first = server.occupy(pool)
    connection = HTTPConnection("127.0.0.1", server.port)
    body = json.dumps({"messages": [{"role": "user", "content": "Never mind"}]})
    connection.request("POST", "/v1/chat/completions", body, server.client.auth_headers)
    server.wait_for_queue(1)
    connection.close()
    server.wait_for_queue(0)
    server.model.gate.set()
    assert first.result().choices and server.ask("Last").choices
    assert server.model.batches == [["First"], ["Last"]]


def test_a_failure_spares_its_neighbours_and_logs_no_words(server, pool, monkeypatch, capsys):
    def count(text):
        return {"First": 1, "Fine": 1, "": 0}[text]

    secret = " ".join(["My", "secret"])
    monkeypatch.setattr(server.model, "_count", count)
    server.occupy(pool)
    failing, fine = pool.submit(server.ask, secret), pool.submit(server.ask, "Fine")
    server.wait_for_queue(2)
    server.model.gate.set()
    assert fine.result().choices
    assert isinstance(failing.exception(), openai.InternalServerError)
    logged = capsys.readouterr().err
    assert "KeyError" in logged and secret not in logged
