"""One short run on two workers, which the Ray tests break in different ways."""

from data_prep.storage import Location
from pcvae.runs import checkpoint
from pcvae.runs.run import Run

SETTINGS = {
    "preset": "tiny",
    "device": "cpu",
    "dropout": 0.2,
    "batch_size": 32,
    "max_steps": 8,
    "validate_every": 6,
    "checkpoint_every": 2,
    "log_every": 1,
}
# An epoch has 6 steps, so this and the checkpoint before it are both inside one.
MID_EPOCH = "hold-5"
RESUMED = "Resuming at step 4:"
ENDLESS = 1_000_000


def options(data, run, workers=2, **changes):
    assignments = [f"--set={name}={value}" for name, value in (SETTINGS | changes).items()]
    return [f"--data={data}", f"--run={run}", f"--workers={workers}", *assignments]


def train(data, run, workers=2, **changes):
    return ["pcvae", "train", *options(data, run, workers, model="gated", **changes)]


def assert_same_run(one, other):
    """Weights, optimiser state, schedule and every logged figure but the speed, bit for bit."""
    runs = Run(Location(one)), Run(Location(other))
    ours, theirs = (run.latest() for run in runs)
    assert ours.progress == theirs.progress
    assert ours.progress.updates == SETTINGS["max_steps"]
    for name in (checkpoint.WEIGHTS, checkpoint.MOMENTS):
        same = ours.read(name) == theirs.read(name)  # pytest would take long to show a difference
        assert same, f"{name} differs"
    first, second = ([r | {"examples_per_second": 0} for r in run.records()] for run in runs)
    assert first == second
