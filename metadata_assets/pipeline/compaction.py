"""When a log is compacted, and what must be spared."""

import os
import time
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from metadata_assets.common.errors import IngestError
from metadata_assets.model.batch import TIMESTAMP, is_timeseries
from metadata_assets.model.log_view import RowFilter
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.store import tables, upkeep
from metadata_assets.store.database import BusyError
from metadata_assets.store.log import Log

DAY_SECONDS = 86_400
DEFAULT_RETENTION_DAYS = 90
RETENTION_VARIABLE = "METADATA_ASSETS_RETENTION_DAYS"


def compact(pipeline: Pipeline) -> None:
    """Hold the publishing lock. If an extraction is under way, this is left for the next run."""
    with suppress(BusyError), pipeline.lock("extraction", wait=False):
        log, state = pipeline.log(), pipeline.state
        upkeep.merge_small_segments(log)
        if time.time() - pipeline.record().pruned_at < DAY_SECONDS:
            return
        upkeep.prune(log, _stops(pipeline, log), _still_owed(pipeline, log))
        state.update(tables.recipes, pruned_at=time.time())


def _stops(pipeline: Pipeline, log: Log) -> list[int]:
    """The rows at which the whole state must stay known.

    A destination that the recipe no longer names holds nothing back but the values that it last
    took, from which it is patched if it returns.
    """
    horizon = pa.scalar(int((time.time() - _retention_days() * DAY_SECONDS) * 1000), TIMESTAMP)
    recent = log.scan(where=lambda batch: pc.greater(batch["logged_at"], horizon), columns=["row"])
    last = next((batch["row"][0].as_py() for batch in recent), log.end_row)
    cursors = pipeline.state.cursors()
    if present := cursors.get(pipeline.recipe.destination or ""):
        last = min(last, present.next_row)
    rows = [row for c in cursors.values() for row in (c.next_row, max(c.next_row, c.replay_until))]
    return [last, *(row for row in rows if row < last)]


def _still_owed(pipeline: Pipeline, log: Log) -> RowFilter:
    """Refused rows with the values before them, rows that wait for the filters to widen, and the
    events of a file, which is written whole from the log each time.
    """
    source, sink = pipeline.recipe.source, pipeline.recipe.sink
    destinations = pipeline.state.cursors()
    refused = log.take(int(r.locator) for r in pipeline.state.set_aside() if r.step in destinations)
    last_refused = {
        row["key"]: row["row"]
        for batch in refused
        for row in batch.select(["key", "row"]).to_pylist()
    }
    keys, rows = (
        pa.array(list(last_refused), pa.binary(16)),
        pa.array(last_refused.values(), pa.int64()),
    )

    def is_owed(batch: pa.RecordBatch) -> pa.BooleanArray:
        limits = rows.take(pc.index_in(batch["key"], keys))
        owed = pc.less_equal(batch["row"], limits).fill_null(False)
        if sink and not sink.remote:
            owed = pc.or_(owed, is_timeseries(batch))
        selected = source.selects(batch)
        return owed if selected is None else pc.or_(owed, pc.invert(selected))

    return is_owed


def _retention_days() -> int:
    days = os.environ.get(RETENTION_VARIABLE) or str(DEFAULT_RETENTION_DAYS)
    if not days.isdecimal():
        raise IngestError(f"{RETENTION_VARIABLE} is '{days}'. Set it to a whole number of days.")
    return int(days)
