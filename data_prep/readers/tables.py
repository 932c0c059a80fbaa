"""Tables to rows: CSV and TSV as people save or type them, spreadsheets, and Parquet."""

import csv
import re
import zipfile
from collections import deque
from collections.abc import Iterator
from datetime import date, time, timedelta
from itertools import chain, islice, repeat
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from data_prep import limits
from data_prep.dialogue import Broken, Place, Records, Rows
from data_prep.errors import DataError
from data_prep.files import Lines, SourceFile
from data_prep.options import PrepareOptions
from data_prep.readers.columns import (
    TITLE_LINES,
    check_header,
    find_columns,
    first_header,
    no_columns,
)
from data_prep.readers.json_files import read_nested
from data_prep.readers.records import read_records

_DELIMITERS = ",\t;|"
# Each open quote can send the reader back a long way: by this many lines, plus ten a line, in all.
_MOST_REREAD = 10**6

_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,7})"[^<>]{0,99}(?<!/)>')


def read_csv(file: SourceFile, options: PrepareOptions) -> Records:
    return read_records(_csv_rows(file, options), file, options)


def is_header(line: str, options: PrepareOptions) -> bool:
    return any(find_columns(tuple(_cells(line, mark)), options) for mark in _DELIMITERS)


def _cells(line: str, delimiter: str) -> list[str]:
    reader = csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True)
    return _trimmed(next(reader, []))


def _trimmed(cells: list[str]) -> list[str]:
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
    for place, cells in _split_rows(lines, delimiter, len(header)):
        if cells is None:
            cause = 'a quote is left open or is out of place (inside quotes, write " as "")'
            yield place, Broken(cause)
        elif not "".join(cells).strip() or cells[: len(header)] == header:
            continue  # files that were joined end to end repeat their header
        elif len(cells) < needed or "".join(cells[len(header) :]).strip():
            cause = (
                f"it has {len(cells)} fields and the header has {len(header)} "
                f"(a text that holds {delimiter!r} or a line break needs quotes)"
            )
            yield place, Broken(cause)
        else:
            yield place, _record(header, cells)


def _record(header: list[str], cells: list[str]) -> dict[str, str]:
    return dict(zip(header, chain(cells, repeat("")), strict=False))


def _split_rows(
    lines: Lines, delimiter: str, width: int
) -> Iterator[tuple[Place, list[str] | None]]:
    """Each row's cells. A quote left open gives None, and reading goes on from the next line."""
    returned: deque[tuple[Place, str]] = deque()
    taken: list[tuple[Place, str]] = []

    def take() -> Iterator[str]:
        size = 0
        while entry := returned.popleft() if returned else next(lines, None):
            taken.append(entry)
            size += len(entry[1]) + 64 * (len(taken) > 1)  # a held line has its own cost
            limits.check_record_size(size, taken[0][0])
            yield entry[1]

    def is_bare_tsv(line: str) -> bool:
        """Much TSV is written with no quoting, so that its quote marks are just text."""
        return delimiter == "\t" and line.count("\t") == width - 1

    reread = 0
    while True:
        taken.clear()
        reader = csv.reader(take(), delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = None
        place, line = taken[0]
        swallowed_rows = len(taken) > 1 and all(is_bare_tsv(each) for _, each in taken)
        if cells is None or swallowed_rows:
            reread += len(taken) - 1
            if reread > _MOST_REREAD + 10 * place.number:
                raise DataError(f"{place}: too many quotes are left open. Export the table again.")
            returned.extendleft(reversed(taken[1:]))
            cells = line.rstrip("\n").split("\t") if is_bare_tsv(line) else None
        yield place, cells


def read_spreadsheet(file: SourceFile, options: PrepareOptions) -> Records:
    """Excel or OpenDocument. Each sheet that has a header is a table."""
    unread = []
    widest: list[str] = []
    sheets = 0
    for name, rows in _sheets(file):
        sheets += 1
        top = list(islice(rows, TITLE_LINES))
        found = first_header([[cells] for _, cells in top], options)
        if found is None:
            unread.append(name)
            widest = max(widest, *(cells for _, cells in top), [], key=len)
            continue
        header = top[found[0]][1]
        check_header(header, options, f"{file.label}, sheet {name}")
        body = chain(top[found[0] + 1 :], rows)
        records = ((place, _record(header, cells)) for place, cells in body if cells != header)
        yield from read_records(records, file, options)
    if len(unread) == sheets and widest:
        raise DataError(f"{file.label}: {no_columns(widest, options)}.")
    if unread:
        file.note(f"sheets without a known header are not read: {', '.join(unread)}")


def _sheets(file: SourceFile) -> Iterator[tuple[str, Iterator[tuple[Place, list[str]]]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with file.open_bytes() as raw:
            _check_workbook_size(raw, file.label)
            raw.seek(0)
            book = CalamineWorkbook.from_filelike(raw)
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name)
            if sheet.height:
                yield name, _sheet_rows(sheet.iter_rows(), f"{file.label}, sheet {name}")
    except (CalamineError, zipfile.BadZipFile, EOFError, RuntimeError, ValueError) as error:
        raise DataError(
            f"{file.label} cannot be read as a spreadsheet: {error}. Save it as CSV."
        ) from error


def _sheet_rows(rows: Iterator[list[Any]], label: str) -> Iterator[tuple[Place, list[str]]]:
    for number, row in enumerate(rows, 1):
        if cells := _trimmed(list(map(_cell_text, row))):
            yield Place(label, number, "row"), cells


def _cell_text(cell: Any) -> str:
    """The cell as a CSV would hold it."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return f"{cell:.15g}".upper()
    return str(cell) if isinstance(cell, int | date | time | timedelta | str) else ""


def _check_workbook_size(raw: IO[bytes], label: str) -> None:
    """A sheet is held whole, with every cell between its corners, so two cells can fill memory."""
    size = raw.seek(0, 2)
    if not zipfile.is_zipfile(raw):
        return
    with zipfile.ZipFile(raw) as archive:
        unpacked = sum(entry.file_size for entry in archive.infolist())
        sheets = (name for name in archive.namelist() if name.startswith("xl/worksheets/"))
        is_large = unpacked > limits.unpacking_allowance(size)
        if is_large or any(_area(archive.open(name)) > limits.MAX_SHEET_CELLS for name in sheets):
            raise DataError(
                f"{label} is past the limit for a spreadsheet: {limits.MAX_SHEET_CELLS:,} cells "
                f"a sheet, or {limits.unpacking_allowance(size) >> 20:,} MiB unpacked. "
                "Save it as CSV."
            )


def _area(sheet: IO[bytes]) -> int:
    rows, column, tail = 0, b"", b""
    while block := sheet.read(2**20):
        for letters, row in _CELL.findall(tail + block):
            rows = max(rows, int(row))
            column = max(column, letters, key=lambda name: (len(name), name))
        tail = block[-128:]
    return rows * sum((letter - 64) * 26**n for n, letter in enumerate(reversed(column)))


def read_parquet(file: SourceFile, options: PrepareOptions) -> Records:
    return (read_nested if options.select else read_records)(_parquet_rows(file), file, options)


def _parquet_rows(file: SourceFile) -> Rows:
    number = 0
    try:
        for batch in _parquet_batches(file):
            if batch.nbytes > limits.MAX_RECORD_BYTES:  # measured before Python objects are made
                for offset in range(len(batch)):
                    place = Place(file.label, number + offset + 1, "row")
                    limits.check_record_size(batch.slice(offset, 1).nbytes, place)
            for row in _in_microseconds(batch).to_pylist():
                number += 1
                if any(value not in (None, "") for value in row.values()):
                    yield Place(file.label, number, "row"), row
    except (pa.ArrowException, OSError, ValueError) as error:
        raise DataError(
            f"{file.label} cannot be read as Parquet: {error} Export it again."
        ) from error


def _parquet_batches(file: SourceFile) -> Iterator[pa.RecordBatch]:
    """Parquet stores a repeated value once, so the declared size is only a lower bound."""
    with (
        file.open_bytes() as raw,
        pq.ParquetFile(raw, pre_buffer=False, buffer_size=2**20) as table,
    ):
        allowance = limits.unpacking_allowance(raw.seek(0, 2))
        sizes = [table.metadata.row_group(n).total_byte_size for n in range(table.num_row_groups)]
        _check_unpacked(sum(sizes), allowance, file)
        # Few enough rows to fit in memory even if all repeat one huge value.
        rows = max(4, min(1024, 2**27 // max([1, *sizes])))
        unpacked = 0
        for batch in table.iter_batches(rows, use_threads=False):
            unpacked += batch.nbytes
            _check_unpacked(unpacked, allowance, file)
            yield batch


def _check_unpacked(size: int, allowance: int, file: SourceFile) -> None:
    if size > allowance:
        raise DataError(
            f"{file.label} unpacks to more than the limit for its size, {allowance >> 20:,} MiB. "
            "If you trust it, export it as JSON lines."
        )


def _in_microseconds(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Python's datetime cannot hold nanoseconds."""
    if not any(pa.types.is_timestamp(field.type) for field in batch.schema):
        return batch
    fields = [
        field.with_type(pa.timestamp("us")) if pa.types.is_timestamp(field.type) else field
        for field in batch.schema
    ]
    return batch.cast(pa.schema(fields), safe=False)
