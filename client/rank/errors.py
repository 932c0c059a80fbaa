"""What `pcvae rank` tells a user who can put it right."""

from data_prep.errors import PcvaeError


class RankError(PcvaeError):
    """A ranking is missing, or its files do not belong together."""
