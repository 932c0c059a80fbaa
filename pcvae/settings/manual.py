"""`python -m pcvae.settings.manual > docs/settings.md`."""

import json
from typing import Any, get_args

from pydantic.fields import FieldInfo

from pcvae.settings import fields
from pcvae.settings.presets import PRESETS

_GROUPS: dict[str, type[fields.Group]] = {
    "Backbone": fields.BackboneSettings,
    "Pretrained backbone": fields.PretrainedSettings,
    "Gaussian latent": fields.LatentSettings,
    "Prior context": fields.PriorContextSettings,
    "Baselines": fields.BaselineSettings,
    "Training": fields.TrainingSettings,
    "Decoding": fields.Decoding,
    "Runtime": fields.RuntimeSettings,
}
_SIGNS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
_OPENING = """\
<!-- Made by `python -m pcvae.settings.manual`. Edit pcvae/settings/fields.py. -->
# Settings

Give a setting as `--set lambda1=0.5`, or as `lambda1: 0.5` in a YAML file for `--config`.

The default preset, `auto`, also [chooses sizes from the data](training.md#the-preset-auto).
`paper` has the paper's sizes, `small` is the paper's model for two cores, `pretrained` is for T5
and BART, and `tiny` is for tests. The first default below is `paper`'s, and the presets that differ
follow it.
"""


def manual() -> str:
    lines = [_OPENING]
    for title, group in _GROUPS.items():
        lines += [f"## {title}\n", f"{group.__doc__}\n"]
        lines += [_row("Setting", "Meaning", "Range", "Default"), "|---" * 4 + "|"]
        for name, field in group.model_fields.items():
            meaning = field.description or ""
            lines.append(_row(f"`{name}`", meaning, _range(field), _defaults(name, field.default)))
        lines.append("")
    return "\n".join(lines)


def _range(field: FieldInfo) -> str:
    choices = [f"`{value}`" for value in get_args(field.annotation) if isinstance(value, str)]
    bounds = {
        kind: f"{getattr(bound, kind):,}".replace(f"{2**63:,}", "2⁶³")
        for bound in field.metadata
        for kind in _SIGNS
        if hasattr(bound, kind)
    }
    if bounds.keys() == {"ge", "le"}:
        return "{ge}\N{EN DASH}{le}".format(**bounds)
    return ", ".join(choices or [_SIGNS[kind] + bound for kind, bound in bounds.items()])


def _defaults(name: str, default: Any) -> str:
    others = [
        f"{preset} {_value(values[name])}"
        for preset, values in PRESETS.items()
        if values.get(name, default) != default
    ]
    return "; ".join([_value(default), *others])


def _value(value: Any) -> str:
    return f"`{value}`" if isinstance(value, str) else json.dumps(value)


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    print(manual(), end="")
