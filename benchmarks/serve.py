"""Throughput, latency and memory of `pcvae serve`, for callers that each wait for their reply.

python -m benchmarks.serve RUN DATA
"""

import argparse
import json
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from typing import Any

import numpy as np
import psutil
import torch

import pcvae
from data_prep.context import Context
from data_prep.dataset import PreparedData

_COMMAND = [sys.executable, "-c", "from client.cli import main; main()", "serve", "--port=0"]
_ROUNDS = 20  # of 32 callers; memory is read after each

Messages = list[dict[str, str]]


def as_messages(context: Context) -> Messages:
    messages, count = [], len(context.turns)
    for position in range(count + 1):
        found = (facts.value for facts in context.facts if facts.position == position)
        texts = (value if isinstance(value, str) else json.dumps(value) for value in found)
        messages += [{"role": "tool", "content": text} for text in texts]
        if position < count:
            role = "user" if (count - position) % 2 else "assistant"
            messages.append({"role": role, "content": context.turns[position]})
    return messages


def conversations(data: str, count: int) -> list[Messages]:
    """None repeats while the test split has others, since a repeat would find warm caches."""
    split = PreparedData(data).split("test")
    numbers = np.resize(np.random.default_rng(0).permutation(len(split)), count)
    return [as_messages(split.context(number)) for number in numbers.tolist()]


def latencies(seconds: Sequence[float]) -> dict[str, float]:
    median, p99 = (np.percentile(seconds, [50, 99]) * 1000).round(1).tolist()
    return {"median_ms": median, "p99_ms": p99}


def in_python(run: str, asked: Sequence[Messages]) -> list[float]:
    model, seconds = pcvae.load(run), []
    model.reply("Hello.")
    for messages in asked:
        started = time.perf_counter()
        model.reply(messages)
        seconds.append(time.perf_counter() - started)
    return seconds


@contextmanager
def server(run: str, replicas: int) -> Iterator[tuple[psutil.Process, int]]:
    """Its process and its port."""
    words, keyless = [*_COMMAND, run, f"--replicas={replicas}"], os.environ | {"PCVAE_API_KEY": ""}
    with psutil.Popen(words, env=keyless, stderr=subprocess.PIPE, text=True) as process:
        try:
            while not (ready := re.search(r":(\d+)/v1$", line := process.stderr.readline())):
                print(line or sys.exit("The server did not start."), end="", file=sys.stderr)
            threading.Thread(target=sys.stderr.writelines, args=[process.stderr]).start()
            yield process, int(ready[1])
        finally:
            process.terminate()
            process.wait()


def load(port: int, asked: Sequence[Messages], callers: int) -> tuple[list[float], int]:
    """Each request's seconds, and how many failed. The `openai` client is not used, because it
    would take a good part of the cores from the server."""
    bodies = iter([json.dumps({"messages": messages}).encode() for messages in asked])
    seconds: list[float] = []

    def call(_: int) -> int:
        errors = 0
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            for body in bodies:
                started = time.perf_counter()
                try:
                    connection.request("POST", "/v1/chat/completions", body)
                    errors += "choices" not in json.load(connection.getresponse())
                except (OSError, HTTPException, ValueError):
                    errors += 1
                    connection.close()
                seconds.append(time.perf_counter() - started)
        return errors

    with ThreadPoolExecutor(callers) as pool:
        return seconds, sum(pool.map(call, range(callers)))


def megabytes(process: psutil.Process) -> int:
    return sum(each.memory_info().rss for each in [process, *process.children(True)]) // 10**6


def measure(
    process: psutil.Process, port: int, rounds: list[list[Messages]], callers: int, minutes: float
) -> dict[str, Any]:
    seconds, errors, memory, started = [], 0, [], time.perf_counter()
    for asked in rounds:
        took, failed = load(port, asked, callers)
        seconds, errors = seconds + took, errors + failed
        memory.append(megabytes(process))
        if time.perf_counter() - started > 60 * minutes:
            break
    rate = round(len(seconds) / (time.perf_counter() - started), 1)
    counts = {"callers": callers, "requests": len(seconds), "errors": errors, "per_second": rate}
    return counts | latencies(seconds) | {"megabytes": memory}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("data", help="prepared data, whose test split gives the conversations")
    parser.add_argument("--requests", type=int, default=10_000, help="for 32 callers")
    parser.add_argument("--minutes", type=float, default=4, help="after which they send no more")
    parser.add_argument("--replicas", type=int, default=0)
    given = parser.parse_args()
    size = max(1, given.requests // _ROUNDS)
    asked = conversations(given.data, (_ROUNDS + 2) * size)
    one, eight, *many = (asked[start : start + size] for start in range(0, len(asked), size))
    one = one[:200]

    direct = latencies(in_python(given.run, one))
    print(json.dumps({"model.reply": direct, "threads": torch.get_num_threads()}), flush=True)
    rows = []
    with server(given.run, given.replicas) as (process, port):
        for callers, rounds in ((1, [one]), (8, [eight]), (32, many)):
            rows.append(measure(process, port, rounds, callers, given.minutes))
            print(json.dumps(rows[-1]), flush=True)
    alone, _, crowd = rows
    aims = {
        "added_ms": round(alone["median_ms"] - direct["median_ms"], 1),
        "throughput_ratio": round(crowd["per_second"] / alone["per_second"], 2),
        "errors": sum(row["errors"] for row in rows),
        "megabytes_grown": crowd["megabytes"][-1] - crowd["megabytes"][0],
    }
    print(json.dumps(aims))


if __name__ == "__main__":
    main()
