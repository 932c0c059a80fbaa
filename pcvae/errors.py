"""Errors that a user can cure, beside those of `data_prep`."""

import difflib
import warnings
from collections.abc import Iterable

from data_prep.errors import PcvaeError


class SettingsError(PcvaeError, ValueError):
    """A setting is unknown, out of range, or contradicts another."""


class RunError(PcvaeError):
    """A run or checkpoint is missing, in use, or cannot be continued."""


class DamagedError(RunError):
    """A stored file is missing, or is not what was written."""


class NewerError(RunError):
    """A stored file was written by a later release. It is never repaired or replaced."""


class DamageWarning(UserWarning):
    """Something stored cannot be used, and the work goes on without it."""


class ConversationError(PcvaeError, ValueError):
    """What was given to `reply` is not a conversation."""


class MacroError(PcvaeError, ValueError):
    """A file of macros is missing, too large, or has a mistake."""


class MacroWarning(UserWarning):
    """A file of macros cannot be used in full, and the model goes on."""


class BackboneError(PcvaeError):
    """A pretrained backbone cannot be found, read or used."""


class TrainingError(PcvaeError):
    """Training cannot start or go on."""


def warn_of_damage(message: str) -> None:
    warnings.warn(message, DamageWarning, stacklevel=1)


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """The message for a misspelt name."""
    names = sorted(known)
    if nearest := difflib.get_close_matches(name.lower(), names, n=1):
        return f"There is no {kind} {name!r}. Did you mean {nearest[0]!r}?"
    return f"There is no {kind} {name!r}. Choose from: {', '.join(names)}."
