"""Parquet."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from data_prep import limits
from data_prep.dialogue import Place, Records
from data_prep.errors import DataError
from data_prep.files import SourceFile
from data_prep.options import PrepareOptions
from data_prep.readers.records import Rows, read_records


def read_parquet(file: SourceFile, options: PrepareOptions) -> Records:
    return read_records(_rows(file), file, options)


def _rows(file: SourceFile) -> Rows:
    number = 0
    try:
        for batch in _batches(file):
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


def _batches(file: SourceFile) -> Iterator[pa.RecordBatch]:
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
