"""Excel and OpenDocument workbooks. Each sheet that has a header is a table."""

import re
import zipfile
from collections.abc import Iterator
from datetime import date, time, timedelta
from itertools import islice
from typing import IO, Any

from data_prep import limits
from data_prep.dialogue import Place, Records
from data_prep.errors import DataError
from data_prep.files import SourceFile
from data_prep.options import PrepareOptions
from data_prep.readers.columns import TITLE_LINES, check_header, first_header, no_columns
from data_prep.readers.records import Rows, read_records

_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,7})"[^<>]{0,99}(?<!/)>')


def read_spreadsheet(file: SourceFile, options: PrepareOptions) -> Records:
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
        yield from read_records(_records(header, top[found[0] + 1 :], rows), file, options)
    if len(unread) == sheets and widest:
        raise DataError(f"{file.label}: {no_columns(widest, options)}.")
    if unread:
        file.note(f"sheets without a known header are not read: {', '.join(unread)}")


def _records(header: list[str], *parts: Any) -> Rows:
    for rows in parts:
        for place, cells in rows:
            if cells != header:
                yield place, dict(zip(header, [*cells, *[""] * len(header)], strict=False))


def _sheets(file: SourceFile) -> Iterator[tuple[str, Iterator[tuple[Place, list[str]]]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with file.open_bytes() as raw:
            _check_size(raw, file.label)
            raw.seek(0)
            book = CalamineWorkbook.from_filelike(raw)
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name)
            if sheet.height:
                yield name, _rows(sheet.iter_rows(), f"{file.label}, sheet {name}")
    except (CalamineError, zipfile.BadZipFile, EOFError, RuntimeError, ValueError) as error:
        raise DataError(
            f"{file.label} cannot be read as a spreadsheet: {error}. Save it as CSV."
        ) from error


def _rows(rows: Iterator[list[Any]], label: str) -> Iterator[tuple[Place, list[str]]]:
    for number, row in enumerate(rows, 1):
        cells = list(map(_text, row))
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield Place(label, number, "row"), cells


def _text(cell: Any) -> str:
    """The cell as a CSV would hold it."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return f"{cell:.15g}".upper()
    return str(cell) if isinstance(cell, int | date | time | timedelta | str) else ""


def _check_size(raw: IO[bytes], label: str) -> None:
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
