"""The names of a model's plans. A checkpoint holds those that training gave; a user's own stand in
one file beside the run or the export, so that they outlast any checkpoint."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from typing_extensions import TypedDict

from data_prep.storage import Location
from pcvae.errors import RunError, SettingsError, unknown
from pcvae.plans.names import names_in, telling_words
from pcvae.runs.checkpoint import PLANS, Checkpoint, json_bytes
from pcvae.runs.find import Place, find_checkpoint
from pcvae.runs.manifest import read_manifest, write_manifest
from pcvae.runs.run import Run

RENAMES = "plan_names.json"
LONGEST_NAME = 80
_TELLING = 3  # words, past which a name says no more


class Plan(NamedTuple):
    name: str
    share: float  # of the training replies
    examples: list[str]
    names: Sequence[str] = ()  # all that training gave it; none once the user has chosen one

    def goes_by(self, name: str) -> bool:
        return name == self.name or str(name).partition("+")[0] in self.names


class _Renames(TypedDict):
    names: dict[int, str]  # by code


def read_plans(checkpoint: Checkpoint) -> list[Plan]:
    """By code; empty for a model without named plans."""
    if not checkpoint.settings.named_plans:
        return []
    renamed, (examples,) = _renames(checkpoint), checkpoint.codeword_examples() or [{}]
    plans = (
        Plan(plan["name"], plan["share"], examples.get(str(code), []), tuple(plan.get("names", ())))
        for code, plan in enumerate(json.loads(checkpoint.read(PLANS)))
    )
    return [
        plan._replace(name=renamed[code], names=()) if code in renamed else plan
        for code, plan in enumerate(plans)
    ]


def plans_file(plans: Sequence[Plan]) -> bytes:
    return json_bytes([{"name": p.name, "share": p.share, "names": p.names} for p in plans])


def plan_code(plans: Sequence[Plan], name: str) -> int:
    names = [plan.name for plan in plans]
    if not names:
        raise SettingsError("This model has no named plans. Train one with the preset `auto`.")
    found = [n for n, plan in enumerate(plans) if plan.goes_by(name)]
    if name not in names and not found:
        raise SettingsError(unknown("plan", str(name), names))
    return names.index(name) if name in names else found[0]


def fitting_name(plans: Sequence[Plan], code: int, reply: str) -> str:
    """The most telling of its plan's names that the reply has, or else of another plan's. One
    that says little is followed by a + and more of the reply's words."""
    said, own = names_in(reply), plans[code]
    if not own.names or said.get(own.name, 0) > 1:
        return own.name
    offers = (
        (min(said[name], _TELLING) + (plan is own) / 2, -plan.names.index(name), name)
        for plan in plans
        for name in said.keys() & plan.names
    )
    name = max(offers, default=(0, 0, own.name))[-1]
    if said.get(name, 0) > 1:
        return name
    others = [word for word in telling_words(reply) if word not in name.split("-")]
    return f"{name}+{'-'.join(others[:_TELLING])}" if others else name


def rename_plan(run: Place, old: str, new: str) -> None:
    checkpoint, new = find_checkpoint(run), new.strip()
    plans = read_plans(checkpoint)
    code = plan_code(plans, old)
    if not (0 < len(new) <= LONGEST_NAME and new.isprintable()):
        raise SettingsError(f"A plan's name is one line of 1 to {LONGEST_NAME} characters.")
    if new != old and new in (plan.name for plan in plans):
        raise RunError(f"Another plan is called {new!r}. Choose a different name.")
    names = _renames(checkpoint) | {code: new}
    write_manifest(_renames_file(checkpoint), "plan names", _Renames(names=names))


def _renames(checkpoint: Checkpoint) -> dict[int, str]:
    file = _renames_file(checkpoint)
    return read_manifest(file, "plan names", _Renames)["names"] if file.exists() else {}


def _renames_file(checkpoint: Checkpoint) -> Location:
    return (Run.holding(checkpoint) or checkpoint).location / RENAMES
