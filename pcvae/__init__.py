"""One process: models, training, decoding, metrics and runs.

`pcvae.load(RUN).reply(["hi", "hello", "any trains to ely?"])`
"""

import pkgutil
from typing import TYPE_CHECKING, Any

from data_prep.errors import PcvaeError
from pcvae.errors import BackboneError, ConversationError, MacroError, RunError, SettingsError

if TYPE_CHECKING:
    from pcvae.macros.macro import Macro
    from pcvae.replies.candidate import Candidate, Suggestion, Verdict
    from pcvae.replies.responder import Responder, load

__version__ = "0.1.0"

__all__ = [
    "BackboneError",
    "Candidate",
    "ConversationError",
    "Macro",
    "MacroError",
    "PcvaeError",
    "Responder",
    "RunError",
    "SettingsError",
    "Suggestion",
    "Verdict",
    "load",
]


def __getattr__(name: str) -> Any:
    """Import torch only when a model is wanted, so that commands start quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'pcvae' has no attribute {name!r}")
    return pkgutil.resolve_name(f"pcvae.replies.responder:{name}")
