"""A program written against the second release (commit 6e6574f), with only documented names.

make_2.py ran it on that release and stored what it saw. The tests run it on today's code, so it
must never be edited to follow a change.
"""

from pathlib import Path

from tests.release import program

STORED = Path(__file__).parent / "stored_2"
MADE_IN = "/tmp/pcvae-release-2"  # runs store the absolute paths of their data and base model

STEPS = {"auto": 500, "lora": 100}
MORE_STEPS = 10

_EVERYWHERE = {"device": "cpu", "precision": "fp32", "log_every": MORE_STEPS}
_WIDTHS = {"embedding_size": 20, "hidden_size": 24, "vector_size": 24, "planner_size": 16}
RUNS = {
    "auto": _WIDTHS | {"codeword_size": 8, "learning_rate": 0.01},
    "lora": {
        "backbone": "./llama",
        "lora_rank": 4,
        "backbone_learning_rate": 0.01,
        "batch_size": 8,
        "candidates": 4,
        "max_reply_tokens": 16,
    },
}
SEARCH = dict.fromkeys(_WIDTHS, 8) | {
    "codeword_size": 2,
    "learning_rate": 0.03,
    "max_reply_tokens": 12,
    "validate_every": 40,
    "validation_size": 8,
    "candidates": 2,
}


def train(name):
    """One validation, at the end, so that the run has one checkpoint."""
    steps = dict.fromkeys(["max_steps", "decay_steps", "validate_every"], STEPS[name])
    settings = program.assignments(_EVERYWHERE | RUNS[name] | steps)
    program.command("train", "--data=data", f"--run=runs/{name}", "--workers=0", *settings)


def resume(name, run):
    program.command("train", "--run", run, "--workers=0", "--max-steps", STEPS[name] + MORE_STEPS)


def begin_search():
    budget = ["--trials=2", "--max-steps=40", "--concurrency=1", "--metric=nll_bound"]
    return program.search("--data=data", *budget, *program.assignments(_EVERYWHERE | SEARCH))


def described(model):
    return {
        "step": model.step,
        "settings": model.settings.model_dump(mode="json"),
        "uses_facts": model.uses_facts,
        "code_sizes": list(model.code_sizes),
        "plans": [
            {"name": plan.name, "share": plan.share, "examples": plan.examples}
            for plan in model.plans
        ],
    }


def candidates(model, conversation):
    """Each different text with its codes, whatever their rank."""
    drawn = {(each.text, each.codes) for each in model.candidates(conversation, seed=0)}
    return [[text, list(codes)] for text, codes in sorted(drawn)]
