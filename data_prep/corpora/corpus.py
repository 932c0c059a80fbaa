"""What is known about a published corpus."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from data_prep.dialogue import Records
from data_prep.files import SourceFile
from data_prep.turns import Rules


class Corpus(NamedTuple):
    fetch: Callable[[], Path]
    # Picks out the corpus's own files, with their splits; none if these are something else.
    claim: Callable[[list[SourceFile]], list[SourceFile]]
    # Reads those files, and may add to a list of warnings.
    read: Callable[[list[SourceFile], list[str]], Records]
    rules: Rules
