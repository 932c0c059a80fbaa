"""Parquet."""

import pyarrow as pa
import pyarrow.parquet as pq

from data_prep.dialogue import Place, Records
from data_prep.errors import DataError
from data_prep.files import SourceFile
from data_prep.limits import unpacking_allowance
from data_prep.options import PrepareOptions
from data_prep.readers.records import Rows, read_records


def read_parquet(file: SourceFile, options: PrepareOptions) -> Records:
    return read_records(_rows(file), file, options)


def _rows(file: SourceFile) -> Rows:
    number = 0
    try:
        with pq.ParquetFile(file.path, pre_buffer=False, buffer_size=2**20) as table:
            for batch in table.iter_batches(_batch_size(table, file), use_threads=False):
                for row in _in_microseconds(batch).to_pylist():
                    number += 1
                    if any(value not in (None, "") for value in row.values()):
                        yield Place(file.label, number, "row"), row
    except (pa.ArrowException, OSError, ValueError) as error:
        raise DataError(
            f"{file.label} cannot be read as Parquet: {error} Export it again."
        ) from error


def _batch_size(table: pq.ParquetFile, file: SourceFile) -> int:
    """Few enough rows to fit in memory even if all repeat one huge dictionary value."""
    sizes = [table.metadata.row_group(n).total_byte_size for n in range(table.num_row_groups)]
    if sum(sizes) > (allowance := unpacking_allowance(file.path.stat().st_size)):
        raise DataError(
            f"{file.label} unpacks to more than the limit for its size, {allowance >> 20:,} MiB. "
            "If you trust it, write it again without compression."
        )
    return max(4, min(1024, 2**28 // max([1, *sizes])))


def _in_microseconds(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Python's datetime cannot hold nanoseconds."""
    if not any(pa.types.is_timestamp(field.type) for field in batch.schema):
        return batch
    fields = [
        field.with_type(pa.timestamp("us")) if pa.types.is_timestamp(field.type) else field
        for field in batch.schema
    ]
    return batch.cast(pa.schema(fields), safe=False)
