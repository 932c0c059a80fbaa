"""Requests of odd shapes, within the limits: the work on each grows no faster than its size."""

import json
import random
import sys
import tracemalloc

import pytest

from client.server.model import ServedModel
from client.server.request import read_request
from pcvae.runs.find import find_checkpoint
from tests.bank import BALANCE

UNITS = [
    *(
        "a",
        "ab ",
        "A",
        "Ann ",
        "7",
        "12 ",
        "1.",
        "1,000",
        "K-48213 ",
        "a@",
        "a.",
        "x-",
        "www.",
        ".",
    ),
    *("\u0301\u0316", "\n", "\n a", "<think>", "[", "'s", "van ", "May 5 ", "東", "🇬🇧", "\u200d👩"),
]


def user(text):
    return {"role": "user", "content": text}


def tool(value):
    return {"role": "tool", "content": json.dumps(value)}


def nested(key, depth, value):
    return nested(key, depth - 1, {key: value}) if depth else value


def turns(count, make):
    return [each for n in range(min(count, 333)) for each in make(n)]


AGAIN = {"role": "assistant", "content": "Your balance is 5 in credit."}
# From a unit of text and a size n, to a body that grows as n does.
SHAPES = {
    "turn": lambda u, n: {"messages": [user("a" + u * 8 * n)]},
    "own turn": lambda u, n: {
        "messages": [user("Hi"), AGAIN | {"content": u * 8 * n}, user(BALANCE)]
    },
    "value": lambda u, n: {"facts": {"balance": "a" + u * 8 * n}},
    "text": lambda u, n: {"facts": "a" + u * 8 * n},
    "name": lambda u, n: {"facts": {u * 2 * n: [1] * 6 * n}},
    "deep name": lambda u, n: {"facts": nested(u * (n // 20), 60, list(range(n)))},
    "fields": lambda u, n: {"facts": {f"{u}{k}": f"{u}{k}" for k in range(n)}},
    "same rows": lambda u, n: {
        "messages": [user(f"a{u}" * n)],
        "facts": [{"balance": f"a{u}"}] * n,
    },
    "named rows": lambda u, n: {
        "messages": [user(" ".join(f"K{k}000{u}" for k in range(n)))],
        "facts": [{"id": f"K{k}000{u}", "balance": 5} for k in range(n)],
    },
    "quoted value": lambda u, n: {
        "messages": [user("a" + u * 4 * n)],
        "facts": {"bank": u * 4 * n},
    },
    "prefixes": lambda u, n: {
        "messages": [user(f"b{u} " * 4 * n)],
        "facts": {"bank": [f"b{u} " * (k % 18) + f"c{k}" for k in range(n // 8)]},
    },
    "lookups": lambda u, n: {
        "messages": turns(
            n // 4, lambda k: [AGAIN, user(f"K{k}000{u}"), tool({"balance": 5, "id": f"K{k}000"})]
        )
    },
    "results": lambda u, n: {
        "messages": [user(BALANCE), *turns(n // 4, lambda k: [tool({"balance": k, u: u})] * 2)]
    },
    "turns and rows": lambda u, n: {
        "messages": turns(n // 4, lambda k: [AGAIN, user(f"K{k}000 {u}")]),
        "facts": [{"id": f"K{k}001", "bank": u, "balance": 5} for k in range(n)],
    },
}


def body(shape, unit, size):
    given = {"messages": [user(BALANCE)], "n": 3} | SHAPES[shape](unit, size)
    return json.dumps(given, ensure_ascii=False).encode()


def work(model, request):
    """The lines of Python that run, and the most bytes that they hold."""
    lines = 0

    def count(frame, event, argument):
        nonlocal lines
        lines += 1
        return count

    tracemalloc.start()
    sys.settrace(
        lambda frame, *_: count if "site-packages" not in frame.f_code.co_filename else None
    )
    try:
        (answer,) = model._answer_all([read_request(request).job()])
    finally:
        sys.settrace(None)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert answer.choices
    return lines, peak


@pytest.fixture(scope="module")
def model(default_model, bank_data):
    checkpoint = find_checkpoint(default_model("bank", bank_data, "stored"))
    return ServedModel(checkpoint, checkpoint.settings.decoding(), "cpu")


@pytest.mark.parametrize("shape", SHAPES)
def test_four_times_the_request_is_about_four_times_the_work(model, shape):
    unit = random.Random(shape).choice(UNITS)
    small, large = (work(model, body(shape, unit, size)) for size in (150, 600))
    assert large[0] < 5.5 * small[0] and large[1] < 5.5 * small[1] + 2**20


def test_a_run_of_combining_marks_is_cut_before_anything_normalises_it():
    marks = "\u0301\u0316" * 9000
    request = json.dumps({"messages": [user(f"a{marks}")], "facts": {marks: marks}}).encode()
    assert len(str(read_request(request).job().context)) < 300
