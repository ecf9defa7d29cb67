"""Telling when the last artifact of a run has reached a place that gets them one by one."""

import time

from metadata_assets.sources.base import Json
from metadata_assets.sources.dbt.locations.base import State

QUIET_SECONDS = 120  # some artifacts are not rewritten by every run
MAX_WAIT_SECONDS = 600  # a bucket of many projects may never be quiet


def seconds_to_wait(last_read: State, now: State, cursor: Json) -> float:
    """How much longer to wait for more artifacts. `cursor` keeps the wait between ticks."""
    moment = time.time()
    if cursor.get("state") != now:
        cursor.update(state=now, changed_at=moment)
    began_at = cursor.setdefault("began_at", moment)
    changed = (key for key in last_read.keys() | now.keys() if last_read.get(key) != now.get(key))
    if all(_is_replaced(last_read.get(key, []), now.get(key, [])) for key in changed):
        return 0
    ends_at: float = min(cursor["changed_at"] + QUIET_SECONDS, began_at + MAX_WAIT_SECONDS)
    return max(ends_at - moment, 0)


def _is_replaced(before: list[str], after: list[str]) -> bool:
    """What a new project will consist of is unknown."""
    return 0 < len(before) <= len(after) and set(before).isdisjoint(after)
