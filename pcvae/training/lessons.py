"""What is learnt from the logs before the first step: checks, confidence and macros. A fine-tune
adds to its parent's, and replays the parent's data."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace

from data_prep.dataset import PreparedData, Split
from data_prep.replay import Replayed
from pcvae.cache import cached_json
from pcvae.inputs.order import fixed_sample
from pcvae.macros.macro import Learnt
from pcvae.macros.mining import learn_macros, with_parents
from pcvae.replies.confidence import Confidence
from pcvae.replies.verify import Verifier
from pcvae.runs import checkpoint
from pcvae.runs.ancestry import all_data, learnt_checks, reachable
from pcvae.runs.checkpoint import EARLIER_DATA, MACROS, Checkpoint, json_bytes
from pcvae.runs.macros import read_learnt
from pcvae.settings.fields import Settings
from pcvae.training.rewordings import find_rewordings
from pcvae.training.subjects import Subjects
from pcvae.workers import Workers

Files = dict[str, bytes]

_NAMES = (checkpoint.CHECKS, checkpoint.CONFIDENCE, MACROS, EARLIER_DATA)
_KNOWN_TURNS = 50_000


def lessons(
    data: PreparedData, settings: Settings, saved: Checkpoint | None, parent: Checkpoint | None
) -> Files:
    """As `saved` has them. What it lacks is learnt now."""
    files = {name: saved.read(name) for name in _NAMES if saved and name in saved.files}
    if parent is not None:
        earlier = [each for each in all_data(parent) if each["fingerprint"] != data.fingerprint]
        files[EARLIER_DATA] = json_bytes(earlier)
    if settings.learns_checks and MACROS not in files:

        def learn() -> dict[str, str]:
            known = reachable(json.loads(files.get(EARLIER_DATA, b"[]")))
            subjects = Subjects([each.split("train") for each in known])
            learnt = _macros(data, settings, parent, subjects)
            found = _verifier(data, settings, parent, learnt, subjects).files()
            found[MACROS] = learnt.to_bytes()
            return {name: each.decode() for name, each in found.items()}

        key = [data.key, settings.fact_tokens > 0]
        found = learn() if parent else cached_json("lessons", key, learn)
        wanted = [MACROS] if checkpoint.CHECKS in files else found
        files |= {name: found[name].encode() for name in wanted}
    return files


def with_replay(
    data: PreparedData,
    settings: Settings,
    files: Mapping[str, bytes],
    workers: Workers,
    warn: Callable[[str], None],
) -> PreparedData:
    """Only what every worker can reach is replayed."""
    if not (references := json.loads(files.get(EARLIER_DATA, b"[]")) if settings.replay else []):
        return data
    found = {each.fingerprint: each for each in reachable(references)}
    shared = set(found).intersection(*workers.share(set(found)))
    for place in (each["location"] for each in references if each["fingerprint"] not in shared):
        warn(f"The earlier data at {place} is gone or has changed, so it is not replayed.")
    if not (earlier := [each for name, each in found.items() if name in shared]):
        return data
    learnt = Learnt.from_bytes(files[MACROS]) if MACROS in files else Learnt()
    return Replayed(data, earlier, settings.replay, learnt.is_faded)


def _macros(
    data: PreparedData, settings: Settings, parent: Checkpoint | None, subjects: Subjects
) -> Learnt:
    train, with_facts = data.split("train"), settings.fact_tokens > 0
    now = learn_macros(train, learnt_checks(data, with_facts, parent), with_facts)
    if parent is None:
        return now
    before = read_learnt(parent)
    if settings.rewordings:
        retired, faded = find_rewordings(parent, before, now, train, subjects)
        now = replace(now, rewordings=retired, faded=faded)
    return with_parents(now, before)


def _verifier(
    data: PreparedData,
    settings: Settings,
    parent: Checkpoint | None,
    learnt: Learnt,
    subjects: Subjects,
) -> Verifier:
    known, held_out = (_answered_turns(data.split(name)) for name in ("train", "validation"))
    confidence = Confidence.learn(known, held_out)
    if before := parent and Verifier.of(parent).confidence:
        confidence = before.with_newer(confidence)
    feedback = subjects.on_subject(data.split("train").feedback())
    confidence = confidence.with_feedback(feedback, learnt.is_outdated)
    return Verifier(learnt_checks(data, settings.fact_tokens > 0, parent), confidence)


def _answered_turns(split: Split) -> list[str]:
    return [split.text(split.window(n).reply - 1) for n in fixed_sample(len(split), _KNOWN_TURNS)]
