import shutil
import sys
import threading
from contextlib import suppress

import openai
import psutil
import pytest

import pcvae
from tests.cluster.processes import Command, ray_head, wait_for_exits
from tests.toy import REPLIES


@pytest.mark.filterwarnings("ignore::DeprecationWarning:ray")
def test_too_many_replicas_are_refused_before_ray_starts(pcvae_command, toy_plans_run, monkeypatch):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    status, _, errors = pcvae_command("serve", toy_plans_run, "--port=0", "--replicas=100000")
    assert (status, errors.count("\n")) == (2, 1)
    assert "fewer --replicas" in errors


def actors(head, title):
    found = set()
    for process in head.family():
        with suppress(psutil.Error, IndexError):
            if process.cmdline()[0].startswith(f"ray::{title}"):
                found.add(process)
    return found


@pytest.mark.cluster
def test_the_service_goes_on_when_one_of_two_replicas_is_killed(toy_plans_run, tmp_path, pool):
    model = pcvae.load(toy_plans_run)
    expected = {question: model.reply(question) for question in REPLIES}
    run = shutil.copytree(toy_plans_run, tmp_path / "run")
    words = [sys.executable, "-c", "from client.cli import main; main()", "serve", run]
    (macros := tmp_path / "macros.yaml").write_text("macros: []")
    words += ["--macros", macros]
    answered, done = [], threading.Event()

    def call(question):
        while not done.is_set():
            messages = [{"role": "user", "content": question}]
            (choice,) = client.chat.completions.create(model="run", messages=messages).choices
            assert choice.message.content == expected[question]
            answered.append(question)

    def wait_for_answers():
        enough = len(answered) + 20
        command.wait_for(lambda: len(answered) >= enough or any(c.done() for c in callers))

    with (
        ray_head("--num-cpus=2", "--num-gpus=0") as head,
        Command([*words, "--port=0", "--replicas=2"], head.environment) as command,
    ):
        url = command.wait_for(r"Serving run at (\S+/v1)")[1]
        shutil.rmtree(run)  # a new replica must not need it
        client = openai.OpenAI(base_url=url, api_key="none", max_retries=0)
        callers = [pool.submit(call, question) for question in expected]
        wait_for_answers()
        first, second = actors(head, "ServeReplica")
        first.kill()
        wait_for_answers()
        (third,) = command.wait_for(lambda: actors(head, "ServeReplica") - {first, second})
        second.kill()  # so that only the replacement can answer
        wait_for_answers()
        done.set()
        for caller in callers:
            caller.result()

        macros.write_text("only: true")
        messages = [{"role": "user", "content": next(iter(expected))}]
        assert client.chat.completions.create(model="run", messages=messages).choices[0].abstained

        serving = actors(head, "Serve")
        command.process.terminate()
        assert "Traceback" not in command.finish()
        assert third in serving
        wait_for_exits(serving)
