"""Today's results beside those that the release gave."""

import json

import pytest

from tests.release.program import STORED

# Another processor rounds differently, and training makes the difference grow.
TOLERANCE = {"rel": 5e-4, "abs": 5e-4}


def expected(name):
    return json.loads((STORED / "expected" / f"{name}.json").read_text())


def assert_keeps(now, released, where="it"):
    """Every released value is still there. An object may have gained keys."""
    if isinstance(released, dict):
        assert not released.keys() - now.keys(), where
        for key, value in released.items():
            assert_keeps(now[key], value, f"{where}.{key}")
    elif isinstance(released, list):
        assert len(now) == len(released), where
        for index, value in enumerate(released):
            assert_keeps(now[index], value, f"{where}[{index}]")
    elif isinstance(released, float):
        assert now == pytest.approx(released, **TOLERANCE), where
    else:
        assert now == released, where


def keys(value):
    """An object's keys at every depth, without its values."""
    return {key: keys(part) for key, part in value.items()} if isinstance(value, dict) else {}
