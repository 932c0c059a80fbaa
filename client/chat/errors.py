"""What the chat tells a user who can put it right."""

from data_prep.errors import PcvaeError


class ChatError(PcvaeError):
    """A command cannot be carried out, or a saved chat cannot be read."""


def explain(error: Exception) -> str:
    """Whatever goes wrong inside the model, the chat must outlive it."""
    if isinstance(error, PcvaeError):
        return str(error)
    cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
    return f"The model failed ({cause})."
