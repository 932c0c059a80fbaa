"""What the commands say when a model that cannot read facts is given some."""

import warnings

NO_FACTS = "This model was trained without facts, so it does not read them."


def hide_python_warning() -> None:
    """The commands say so once, in their own words."""
    warnings.filterwarnings("ignore", ".*trained without facts")
