"""Telling a server that fails every write from one that fails some rows. Both say 403 or 500."""

from collections.abc import Collection
from threading import Lock

from metadata_assets.common.errors import IngestError
from metadata_assets.sinks.datahub.writes import Write

# More than one request holds, so that one request full of bad rows is no outage.
OUTAGE_ROWS = 400
OUTAGE_ROWS_IN_A_WHOLE_RUN = 10
OUTAGE_ASPECTS = 3


class OutageWatch:
    def __init__(self, retry_rows: Collection[int] = ()) -> None:
        self._retry_rows = set(retry_rows)  # they failed before, so prove nothing now
        self._has_accepted = False
        self._failed_in_a_row = 0
        self._failed_aspects: set[str] = set()
        self._message = ""
        self._lock = Lock()

    def accepted(self) -> None:
        with self._lock:
            self._has_accepted = True
            self._failed_in_a_row = 0
            self._failed_aspects.clear()

    def failed(self, write: Write, status: int, message: str) -> None:
        """Record that a write failed when sent alone. Raises if that is one too many."""
        if write.row in self._retry_rows:
            return
        with self._lock:
            self._failed_in_a_row += 1
            self._failed_aspects.add(write.aspect)
            self._message = f"Every write is failing. {message}"
            # Once some rows have passed, a long stretch may still be one forbidden or unknown kind.
            has_broken_down = status == 500 and len(self._failed_aspects) >= OUTAGE_ASPECTS
            if self._failed_in_a_row >= OUTAGE_ROWS and (has_broken_down or not self._has_accepted):
                raise IngestError(self._message)

    def conclude(self) -> None:
        """Raises if the whole of a short run failed."""
        if not self._has_accepted and self._failed_in_a_row >= OUTAGE_ROWS_IN_A_WHOLE_RUN:
            raise IngestError(self._message)
