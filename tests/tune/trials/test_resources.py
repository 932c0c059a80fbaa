import sys

import pytest

from cluster.layout import Capacity, Nodes
from tune.trials.resources import Resources, most_at_once

LAPTOP = Capacity([Nodes({"CPU": 2}, 1)], [])
CARDS = Capacity([Nodes({"CPU": 32, "GPU": 4}, 2)], [])
GROWING = Capacity([Nodes({"CPU": 4}, 1)], [Nodes({"CPU": 8, "GPU": 1}, 10)])
ENDLESS = Capacity([], [Nodes({"CPU": 8}, sys.maxsize)])


@pytest.mark.parametrize(
    ("cluster", "asked", "gpus", "at_once"),
    [
        (LAPTOP, {}, 0, 2),
        (LAPTOP, {"workers": 2}, 0, 1),
        (LAPTOP, {"cpus": 0.5}, 0, 4),
        (CARDS, {}, 1, 8),
        (CARDS, {"workers": 4}, 1, 2),
        (CARDS, {"gpus": 0.25}, 0.25, 32),
        (CARDS, {"gpus": 0.4}, 0.4, 16),  # a card holds two, and its last fifth is no use
        (CARDS, {"device": "cpu"}, 0, 64),
        (GROWING, {}, 1, 10),
        (ENDLESS, {}, 0, 1000),
        (Capacity([], None), {}, 0, 1),  # it may grow from nothing, to a size that is not stated
    ],
)
def test_trials_fill_the_cluster(monkeypatch, cluster, asked, gpus, at_once):
    monkeypatch.setattr("tune.trials.resources.capacity", lambda: cluster)
    device = asked.get("device", "auto")
    layout = Resources(**{k: v for k, v in asked.items() if k != "device"}).layout(device)
    assert (layout.gpus, most_at_once(layout), most_at_once(layout, 1)) == (gpus, at_once, 1)
