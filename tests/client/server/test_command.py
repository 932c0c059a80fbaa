import json
import os
import socket
import sys
from http.client import HTTPConnection

import openai
import pytest

import pcvae
from tests.cluster.processes import Command

QUESTION = "Any trains to Ely?"


def refuses_connections(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def test_it_serves_an_export_and_finishes_a_request_after_sigterm(
    pcvae_command, toy_plans_run, tmp_path
):
    pcvae_command("export", toy_plans_run, "--out", tmp_path / "trains")
    words = [sys.executable, "-c", "from client.cli import main; main()", "serve"]
    words += [tmp_path / "trains", "--port=0", "--set=max_reply_tokens=3"]
    asked = {"model": "any", "messages": [{"role": "user", "content": QUESTION}]}
    with Command(words, os.environ | {"PCVAE_API_KEY": "sesame"}) as command:
        url, port = command.wait_for(r"Serving trains at (http://127.0.0.1:(\d+)/v1)").groups()
        client = openai.OpenAI(base_url=url, api_key="sesame", max_retries=0)
        with pytest.raises(openai.AuthenticationError):
            client.with_options(api_key="barley").chat.completions.create(**asked)
        reply = client.chat.completions.create(**asked).choices[0].message.content
        assert reply == pcvae.load(toy_plans_run).reply(QUESTION, max_reply_tokens=3)

        body, connection = json.dumps(asked).encode(), HTTPConnection("127.0.0.1", int(port))
        headers = client.auth_headers | {"Content-Length": len(body), "Expect": "100-continue"}
        connection.request("POST", "/v1/chat/completions", headers=headers)
        assert b"100 Continue" in connection.sock.recv(100)  # so the request is in hand
        command.process.terminate()
        command.wait_for(lambda: refuses_connections(int(port)))
        connection.send(body)
        assert json.load(connection.getresponse())["choices"][0]["message"]["content"] == reply
        output = command.finish()
    assert not any(text in output for text in ("Ely", reply, "sesame", "Traceback"))


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        ([], "is in use. Choose another with --port."),
        (["--host=0.0.0.0"], "Set PCVAE_API_KEY"),
        (["--set=candidate=2"], "candidates"),
        (["--port=0", "--device=tpu"], "There is no device 'tpu'"),
    ],
)
def test_a_mistake_ends_in_one_message(pcvae_command, toy_plans_run, monkeypatch, options, cure):
    monkeypatch.delenv("PCVAE_API_KEY", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = f"--port={taken.getsockname()[1]}"
        status, _, errors = pcvae_command("serve", toy_plans_run, port, *options)
    assert (status, errors.count("\n")) == (2, 1)
    assert cure in errors
