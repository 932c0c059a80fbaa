"""The toy corpus with dialogue acts and a future, on which every model can train."""

from data_prep.prepare import prepare
from pcvae.variants import VARIANTS
from tests.toy import REPLIES, tiny_job

MODELS = list(VARIANTS)

# A question's three replies, in turn, get these answers and these DailyDialog acts.
ANSWERS = ["That suits me well.", "Let me check my diary.", "What a pity!"]
_ACTS = ["1", "2", "4"]

# Schedules so short that a few steps pass through each of their phases.
_SHORT = {"kl_warmup_steps": 4, "restart_every": 2, "aca_warmup_steps": 4}


def write_dialogues(folder, replies=REPLIES, answers=ANSWERS, acts=_ACTS):
    """Question, reply and answer: an example that has a future, then one that has none."""
    source = folder / "source"
    source.mkdir(parents=True)
    lines, labels = "", ""
    for question, valid in replies.items():
        for reply, answer, act in zip(valid, answers, acts, strict=True):
            lines += f"{question} __eou__ {reply} __eou__ {answer} __eou__\n"
            labels += f"2 {act} 1\n"
    for split, copies in (("train", 8), ("validation", 1), ("test", 1)):
        (source / f"dialogues_{split}.txt").write_text(lines * copies)
        (source / f"dialogues_act_{split}.txt").write_text(labels * copies)
    prepare(source, folder / "data")
    return folder / "data"


def quick_job(model, data, run, **choices):
    used = tiny_job(data, run, model=model).settings
    schedules = {name: steps for name, steps in _SHORT.items() if getattr(used, name)}
    sizes = {"keyword_steps": 3, "groups": 3, "word_clusters": 3, "max_reply_tokens": 10}
    return tiny_job(data, run, model=model, **schedules | sizes | choices)
