"""Errors that a user can cure, beside those of `pcvae` and `data_prep`."""

from data_prep.errors import PcvaeError


class ChatError(PcvaeError):
    """A command cannot be carried out, or a saved chat cannot be read."""


class RankError(PcvaeError):
    """A ranking is missing, or its files do not belong together."""


class ServeError(PcvaeError):
    """The server cannot start."""
