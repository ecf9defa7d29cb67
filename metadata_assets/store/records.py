"""Rows of the state database."""

import time
from dataclasses import dataclass, field
from typing import Any, Literal

FIRST_RETRY_SECONDS = 60
LONGEST_RETRY_SECONDS = 3600


def back_off_seconds(attempts: int) -> int:
    return min(FIRST_RETRY_SECONDS << min(attempts - 1, 16), LONGEST_RETRY_SECONDS)


@dataclass(frozen=True)
class RecipeRecord:
    folder: str
    log_id: str  # starts each segment's name, so that we never tidy away another log's files
    index_id: str  # changes when derived indexes must be rebuilt
    end_row: int
    identity: str
    destination: str | None
    selection: str
    keeps_history: bool
    relogging_streams: list[str]  # these log repeats too, until they have been read through
    memory: dict[str, Any]
    pruned_at: float


@dataclass(frozen=True)
class Segment:
    first_row: int
    end_row: int
    rows: int
    size_bytes: int
    file: str


@dataclass(frozen=True)
class Cursor:
    destination: str
    next_row: int
    replay_until: int  # below this, only the state as of this row is sent
    filtered_from: int | None  # the first row that the filters of `selection` held back
    selection: str
    # From this row on, the destination may hold entities that today's filters exclude.
    refiltered_at: int | None = None


@dataclass(frozen=True)
class SetAside:
    step: str  # a stream's name, or a destination
    locator: str  # for a destination, the row number
    urn: str
    aspect: str
    reason: str
    # A superseded row is kept only to remember that the destination never took it.
    status: Literal["waiting", "dismissed", "superseded"] = "waiting"
    attempts: int = 1
    tried_at: float = field(default_factory=time.time)

    def is_due(self, *, patient: bool) -> bool:
        """Whether a run should retry it. A patient run honours the back-off."""
        retry_at = self.tried_at + back_off_seconds(self.attempts)
        return self.status == "waiting" and not (patient and retry_at > time.time())


@dataclass(frozen=True)
class Outcome:
    step: str
    at: float
    failures_in_a_row: int
    summary: str

    @property
    def retry_at(self) -> float:
        return self.at + back_off_seconds(max(self.failures_in_a_row, 1))
