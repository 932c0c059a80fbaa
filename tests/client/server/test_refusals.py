import json
from http.client import HTTPConnection

import openai
import pytest

from client.server.jobs import MAX_BODY_BYTES, MAX_CHOICES, MAX_MESSAGES, MAX_STOPS

HELLO = {"role": "user", "content": "Hello"}
PICTURE = {"type": "image_url", "image_url": {"url": "data:,"}}


def post(server, body, **headers):
    """For what the official client would never send."""
    connection = HTTPConnection("127.0.0.1", server.port)
    connection.request("POST", "/v1/chat/completions", body, server.client.auth_headers | headers)
    with connection.getresponse() as response:
        return response.status, json.load(response).get("error")


def test_a_wrong_key_is_refused_everywhere_but_at_health(server):
    stranger = server.client.with_options(api_key="open-sesam")
    for call in (
        lambda: stranger.chat.completions.create(model="toy", messages=[HELLO]),
        stranger.models.list,
        lambda: stranger.get(f"{server.root}/metrics", cast_to=str),
    ):
        with pytest.raises(openai.AuthenticationError) as refusal:
            call()
        assert refusal.value.code == "invalid_api_key"
    assert post(server, b"{}", Authorization="")[0] == 401
    assert post(server, b"{}", Authorization="Bearer é")[0] == 401
    assert stranger.get(f"{server.root}/health", cast_to=object) == {"status": "ok"}


@pytest.mark.parametrize(
    ("options", "param"),
    [
        ({"n": MAX_CHOICES + 1}, "n"),
        ({"n": 0}, "n"),
        ({"messages": [HELLO] * (MAX_MESSAGES + 1)}, "messages"),
        ({"messages": []}, "messages"),
        ({"messages": " "}, "messages"),
        ({"messages": "a" * 100_001}, "messages"),
        ({"messages": [HELLO | {"role": "wizard"}]}, "messages[0].role"),
        ({"messages": [HELLO | {"content": [PICTURE]}]}, "messages[0].content[0].type"),
        ({"stop": ["."] * (MAX_STOPS + 1)}, "stop"),
        ({"temperature": 2.1}, "temperature"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"logprobs": True}, "logprobs"),
        ({"presence_penalty": 0.5}, "presence_penalty"),
        ({"response_format": {"type": "json_object"}}, "response_format"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"extra_body": {"fact": "It is raining."}}, "fact"),
        ({"extra_body": {"facts": "This model reads none."}}, "facts"),
        ({"extra_body": {"plan": "no such thing"}}, "plan"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_option_is_refused_by_name(server, options, param):
    with pytest.raises(openai.BadRequestError) as refusal:
        server.ask(**options)
    assert (refusal.value.param, refusal.value.type) == (param, "invalid_request_error")


def test_a_request_at_every_limit_is_answered(server):
    assert server.ask([HELLO] * MAX_MESSAGES, n=MAX_CHOICES, stop=["?!"] * MAX_STOPS).choices
    assert post(server, json.dumps({"messages": [HELLO]}).ljust(MAX_BODY_BYTES)) == (200, None)


@pytest.mark.parametrize(
    "body",
    [b"", b'{"messages": [', b"[]", b"\xff", b"[" * 100_000, b'{"temperature": NaN}'],
    ids=lambda body: repr(body[:14]),
)
def test_bad_json_is_refused(server, body):
    status, error = post(server, body)
    assert (status, error["code"]) == (400, "invalid_json")


def test_half_a_character_is_refused(server):
    status, error = post(server, json.dumps({"messages": [HELLO | {"content": "Hi \ud83d"}]}))
    assert status == 400 and "surrogate" in error["message"]


def test_a_large_body_is_refused(server):
    with pytest.raises(openai.APIStatusError) as refusal:
        server.ask("a" * MAX_BODY_BYTES)
    assert (refusal.value.status_code, refusal.value.code) == (413, "request_too_large")
    assert post(server, iter([b" " * MAX_BODY_BYTES, b"{}"]))[0] == 413  # of no declared length
    assert post(server, b"", **{"Content-Length": str(2**40)})[0] == 413  # before it has come


def test_a_body_that_never_comes_is_refused(server, monkeypatch):
    monkeypatch.setattr("client.server.app.MAX_UPLOAD_SECONDS", 0)
    assert post(server, b"{", **{"Content-Length": "2"})[0] == 408


def test_another_route_or_model_is_not_found(server):
    with pytest.raises(openai.NotFoundError, match="/v1/chat/completions"):
        server.client.responses.create(model="toy", input="Hello")
    with pytest.raises(openai.NotFoundError, match="The only model here is 'toy'"):
        server.client.models.retrieve("gpt")
