"""Writing and reading one Parquet segment."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from metadata_assets.model.batch import LOG_SCHEMA
from metadata_assets.model.log_view import RowFilter
from metadata_assets.store.folders import SegmentFolder
from metadata_assets.store.records import Segment
from metadata_assets.store.tables import FORMAT_VERSION

HEAVY_COLUMNS = ("value", "system_metadata")
LIGHT_COLUMNS = tuple(name for name in LOG_SCHEMA.names if name not in HEAVY_COLUMNS)

_ROW_COLUMN = LOG_SCHEMA.get_field_index("row")
_FILE_SCHEMA = LOG_SCHEMA.with_metadata({"metadata_assets.format": str(FORMAT_VERSION)})


class SegmentWriter:
    """Each batch becomes a row group. Only `finish` makes the file appear."""

    def __init__(self, folder: SegmentFolder, log_id: str, first_row: int) -> None:
        self._name = f"{log_id}-{first_row:012}-{secrets.token_hex(4)}.parquet"
        self._first_row = first_row
        self._stack = ExitStack()
        self._file = self._stack.enter_context(folder.create(self._name))
        self._writer = pq.ParquetWriter(
            self._file,
            _FILE_SCHEMA,
            compression="zstd",
            use_dictionary=["aspect", "change_type", "version", "logged_at"],
            write_statistics=["row", "logged_at"],
            write_page_checksum=True,
        )
        self.rows = 0
        self.arrow_bytes = 0

    def write(self, batch: pa.RecordBatch | pa.Table) -> None:
        self._writer.write(batch)
        self.rows += len(batch)
        self.arrow_bytes += batch.nbytes

    def finish(self, end_row: int) -> Segment:
        with self._stack:
            self._writer.close()
            size_bytes = self._file.tell()
        return Segment(self._first_row, end_row, self.rows, size_bytes, self._name)

    def abandon(self, error: BaseException) -> None:
        self._writer.is_open = False  # or it would write its footer when collected
        self._stack.__exit__(type(error), error, error.__traceback__)


def first_row_in_name(file: str) -> int:
    return int(file.split("-")[1])


def read_segment(
    source: pa.NativeFile,
    ranges: Sequence[tuple[int, int]],
    where: RowFilter | None,
    columns: Sequence[str],
) -> Iterator[pa.RecordBatch]:
    """Yield the matching rows of each row group that `ranges` touch."""
    file = pq.ParquetFile(source, pre_buffer=False, page_checksum_verification=True)
    start, stop = ranges[0][0], ranges[-1][1]
    for group in range(file.num_row_groups):
        rows = file.metadata.row_group(group).column(_ROW_COLUMN).statistics
        first, last = rows.min, rows.max
        if not any(low <= last and first < high for low, high in ranges):
            continue
        if where is None and start <= first and last < stop:
            yield _read_group(file, group, columns)
            continue
        batch = _read_group(file, group, LIGHT_COLUMNS)
        mask = pc.and_(pc.greater_equal(batch["row"], start), pc.less(batch["row"], stop))
        if where:
            mask = pc.and_(mask, where(batch))
        if mask.true_count:
            if heavy := [name for name in HEAVY_COLUMNS if name in columns]:
                for name, column in zip(
                    heavy, _read_group(file, group, heavy).columns, strict=True
                ):
                    batch = batch.append_column(name, column)
            batch = batch.select(columns)
            yield batch if mask.true_count == len(batch) else batch.filter(mask)


def _read_group(file: pq.ParquetFile, group: int, columns: Sequence[str]) -> pa.RecordBatch:
    table = file.read_row_group(group, list(columns), use_threads=False)
    return table.combine_chunks().to_batches()[0]
