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

Give a setting as `--set lambda1=0.5`, or as `lambda1: 0.5` in a YAML file for `--config`. `model`
and `preset` can be given in the same ways. `auto`, the default preset, also
[chooses sizes and steps from the data](training.md#the-preset-auto). `paper` has the paper's sizes
and schedule, `small` is the paper's model for two cores, `tiny` is for tests, and `pretrained` is
the default with a `backbone`. An empty cell means the `paper` value.
[Some variants](baselines.md) change a default.
"""


def manual() -> str:
    lines = [_OPENING]
    for title, group in _GROUPS.items():
        lines += [f"## {title}\n", f"{group.__doc__}\n"]
        lines += [_row("Setting", "Meaning", "Range", *PRESETS), "|---" * (3 + len(PRESETS)) + "|"]
        for name, field in group.model_fields.items():
            presets = [{name: field.default}, *list(PRESETS.values())[1:]]
            values = [_value(preset[name]) if name in preset else "" for preset in presets]
            lines.append(_row(f"`{name}`", field.description or "", _range(field), *values))
        lines.append("")
    return "\n".join(lines)


def _range(field: FieldInfo) -> str:
    choices = [f"`{value}`" for value in get_args(field.annotation) if isinstance(value, str)]
    bounds = [
        f"{sign} {getattr(bound, kind):,}"
        for bound in field.metadata
        for kind, sign in _SIGNS.items()
        if hasattr(bound, kind)
    ]
    return ", ".join(choices or bounds)


def _value(value: Any) -> str:
    return f"`{value}`" if isinstance(value, str) else json.dumps(value)


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    print(manual(), end="")
