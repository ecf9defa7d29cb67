"""When a log is compacted, and what must be spared."""

import os
import time
from contextlib import suppress

from metadata_assets.common.errors import IngestError
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.store import tables, upkeep
from metadata_assets.store.database import BusyError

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
        cursors = state.cursors()
        passed = [cursor.next_row for cursor in cursors.values()]
        held_back = [c.filtered_from for c in cursors.values() if c.filtered_from is not None]
        upkeep.prune(
            log,
            before_row=min([log.end_row, *passed, *held_back]),
            before_time=time.time() - _retention_days() * DAY_SECONDS,
            spared_rows=(int(r.locator) for r in state.set_aside() if r.step in cursors),
        )
        state.update(tables.recipes, pruned_at=time.time())


def _retention_days() -> int:
    days = os.environ.get(RETENTION_VARIABLE) or str(DEFAULT_RETENTION_DAYS)
    if not days.isdecimal():
        raise IngestError(f"{RETENTION_VARIABLE} is '{days}'. Set it to a whole number of days.")
    return int(days)
