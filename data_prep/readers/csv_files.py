"""CSV and TSV, as spreadsheets save them and as people type them."""

import csv
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice

from data_prep import limits
from data_prep.dialogue import BadRecord, Place, Records
from data_prep.errors import DataError
from data_prep.files import SourceFile
from data_prep.options import PrepareOptions
from data_prep.readers.columns import (
    TITLE_LINES,
    check_header,
    find_columns,
    first_header,
    no_columns,
)
from data_prep.readers.records import Rows, read_records

_DELIMITERS = ",\t;|"
# Each open quote can send the reader back a long way: by this many lines, plus ten a line, in all.
_MOST_REREAD = 10**6


def read_csv(file: SourceFile, options: PrepareOptions) -> Records:
    return read_records(_csv_rows(file, options), file, options)


def is_header(line: str, options: PrepareOptions) -> bool:
    return any(find_columns(tuple(_cells(line, mark)), options) for mark in _DELIMITERS)


def _cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _csv_rows(file: SourceFile, options: PrepareOptions) -> Rows:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_RECORD_BYTES))
    lines = file.lines()
    top = list(islice(lines, min(10 * TITLE_LINES, file.head().count("\n") + 1)))
    filled = [number for number, (_, line) in enumerate(top) if line.strip(_DELIMITERS + " \n")]
    splits = [[_cells(top[n][1], mark) for mark in _DELIMITERS] for n in filled[:TITLE_LINES]]
    if (found := first_header(splits, options)) is None:
        widths = [max(ways, key=len) for ways in splits]
        if widths:
            widest = next((cells for cells in widths if len(cells) > 1), widths[0])
            raise DataError(f"{file.label}: {no_columns(widest, options)}.")
        return
    header, delimiter = splits[found[0]][found[1]], _DELIMITERS[found[1]]
    lines = chain(top[filled[found[0]] + 1 :], lines)
    check_header(header, options, file.label)
    columns = find_columns(tuple(header), options) or {}
    needed = 1 + max((header.index(name) for name in columns.values()), default=0)
    for row in _Splitter(lines, delimiter, len(header)):
        if isinstance(row, BadRecord):
            yield row
            continue
        place, cells = row
        if not "".join(cells).strip() or cells[: len(header)] == header:  # files joined end to end
            continue
        if len(cells) < needed or "".join(cells[len(header) :]).strip():
            yield BadRecord(
                place,
                f"it has {len(cells)} fields and the header has {len(header)} "
                f"(a text that holds {delimiter!r} or a line break needs quotes)",
            )
        else:
            yield place, dict(zip(header, chain(cells, [""] * len(header)), strict=False))


class _Splitter:
    """Lines to rows of cells. After a quote left open, it goes on from the very next line."""

    def __init__(self, lines: Iterator[tuple[Place, str]], delimiter: str, width: int) -> None:
        self._lines, self._delimiter, self._width = lines, delimiter, width
        self._returned: deque[tuple[Place, str]] = deque()
        self._taken: list[tuple[Place, str]] = []

    def __iter__(self) -> Iterator[tuple[Place, list[str]] | BadRecord]:
        reread = 0
        while True:
            self._taken = []
            reader = csv.reader(
                self._take(), delimiter=self._delimiter, skipinitialspace=True, strict=True
            )
            try:
                cells = next(reader)
            except StopIteration:
                return
            except csv.Error:
                cells = None
            place, line = self._taken[0]
            if cells is not None and not self._swallowed_rows():
                yield place, cells
                continue
            reread += len(self._taken) - 1
            if reread > _MOST_REREAD + 10 * place.number:
                raise DataError(f"{place}: too many quotes are left open. Export the table again.")
            self._returned.extendleft(reversed(self._taken[1:]))
            if self._is_bare_tsv(line):
                yield place, line.rstrip("\n").split("\t")
            else:
                yield BadRecord(
                    place, 'a quote is left open or is out of place (inside quotes, write " as "")'
                )

    def _take(self) -> Iterator[str]:
        size = 0
        while entry := self._returned.popleft() if self._returned else next(self._lines, None):
            self._taken.append(entry)
            size += len(entry[1]) + 64 * (len(self._taken) > 1)  # a held line has its own cost
            limits.check_record_size(size, self._taken[0][0])
            yield entry[1]

    def _is_bare_tsv(self, line: str) -> bool:
        """Much TSV is written with no quoting, so that its quote marks are just text."""
        return self._delimiter == "\t" and line.count("\t") == self._width - 1

    def _swallowed_rows(self) -> bool:
        return len(self._taken) > 1 and all(self._is_bare_tsv(line) for _, line in self._taken)
