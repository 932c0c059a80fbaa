"""A training step reads one number back from its device: the size of the gradient."""

import warnings

import pytest
import torch
from torch.overrides import TorchFunctionMode

from pcvae.bench.training import tuned_step
from pcvae.training.job import make_job
from pcvae.training.loop import Trainer
from pcvae.workers import Workers

READS = {"item", "tolist", "cpu", "nonzero", "unique", "masked_select"}
READS |= {"__bool__", "__int__", "__float__", "__index__"}  # Python's own conversions


class Reads(TorchFunctionMode):
    """The calls that would wait for a card."""

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = function.__name__
        if name in ("__getitem__", "__setitem__"):
            index = args[1] if isinstance(args[1], tuple) else (args[1],)
            self.found += [name] * any(getattr(i, "dtype", None) is torch.bool for i in index)
        self.found += [name] * (name in READS)
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("convert", [bool, int, float, range])
def test_a_conversion_to_a_python_number_counts_as_a_read(convert):
    number = torch.tensor(1)
    with Reads() as reads:
        convert(number)
    assert len(reads.found) == 1


def default_step(data, run, device):
    step = tuned_step(
        Trainer(make_job({"device": device}, data, run), Workers(torch.device(device)))
    )
    step()
    return step


def test_a_step_of_the_default_model_reads_one_number(helpdesk_data, tmp_path):
    step = default_step(helpdesk_data, tmp_path, "cpu")
    with Reads() as reads:
        step()
    assert reads.found == ["item"]


@pytest.mark.cuda
def test_a_step_of_the_default_model_waits_once_for_its_card(helpdesk_data, tmp_path):
    step = default_step(helpdesk_data, tmp_path, "cuda")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            step()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert sum("called a synchronizing" in str(each.message) for each in caught) == 1
