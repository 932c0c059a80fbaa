"""What is known about a published corpus."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from data_prep.dialogue import Dialogue, Records
from data_prep.errors import DataError
from data_prep.files import SourceFile, list_files
from data_prep.turns import Rules


class Corpus(NamedTuple):
    fetch: Callable[[], Path]
    # Picks out the corpus's own files, with their splits; none if these are something else.
    claim: Callable[[list[SourceFile]], list[SourceFile]]
    # Reads those files, and may add to a list of warnings.
    read: Callable[[list[SourceFile], list[str]], Records]
    rules: Rules

    def check_counts(self, expected: Mapping[str, int], folder: Path) -> None:
        """For a download that has no digest: does each split have all its dialogues?"""
        with ExitStack() as stack:
            records = self.read(self.claim(list_files(folder, stack)), [])
            found = Counter(record.split for record in records if isinstance(record, Dialogue))
        if found != expected:
            raise DataError(f"it has {dict(found)} dialogues, not {expected}.")
