"""What a source implements. In return it gets assets, partitions, a sensor and every sink."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import pyarrow as pa
from pydantic import Field

from metadata_assets.common.datahub_api import DataHubApi
from metadata_assets.common.options import Options, StatefulIngestion
from metadata_assets.common.report import Report
from metadata_assets.model.batch import Proposal, to_batches
from metadata_assets.model.log_view import LogView

Json = dict[str, Any]


@dataclass(frozen=True)
class Window:
    """A slice of a stream, and one Dagster partition. The stream defines both JSON values."""

    key: str  # names the window's start; cannot contain "..."
    bounds: Json = field(default_factory=dict)
    position: Json | None = None  # the last committed `Chunk.position`; None reads it all
    due: bool = True  # planned, and not yet read to its end
    reached: Json | None = None  # the position when it was last read to its end


@dataclass(frozen=True)
class Chunk:
    """A batch, committed in one transaction with the position that follows it.

    An aspect's history comes oldest first, in the same chunk as its current value and before it.
    """

    batch: pa.RecordBatch
    position: Json | None = None


@dataclass(frozen=True)
class Unreadable:
    """One record that could not be read. It is set aside, and its entity is not removed."""

    locator: str  # identifies it to `Stream.reread` and to the user
    reason: str
    urn: str = ""
    aspect: str = ""


@dataclass(frozen=True)
class Unread:
    """Entities that a snapshot did not read this time. What the log holds for them stands."""

    urns: Sequence[str]


Reading = Iterator[Chunk | Unreadable | Unread]


@dataclass(frozen=True)
class Poll:
    """What a sensor tick learnt."""

    changed: bool
    summary: str  # one line for `status` and the UI, with the lag if there is one
    hint: Json | None = None  # a few kB at most, given to the run that this poll launches


@dataclass
class ReadContext:
    log: LogView
    report: Report
    # Shared by a source's streams. Saved each time a window is read to its end, and emptied
    # when the recipe's selection changes. Keep it small, and free of secrets.
    memory: Json
    cache_folder: Path  # for derived files, whose loss costs only time; may not exist yet
    # Given a URN, an aspect's name and its value, what the transformers have the log hold.
    as_logged: Callable[[str, str, str], str]
    hint: Json | None = None


class Stream(ABC):
    """One sequence of windows, and one Dagster asset. Raise `IngestError` to stop the run."""

    name: ClassVar[str] = "aspects"
    description: ClassVar[str]
    # Whether it only corrects what another stream of the source has already read in full.
    only_corrects: ClassVar[bool] = False

    @property
    def has_independent_windows(self) -> bool:
        """Whether workers may read windows at once, all from the same log and memory."""
        return False

    @abstractmethod
    def plan(self, windows: Sequence[Window], context: ReadContext) -> Sequence[Window]:
        """Return the windows to read to catch up: known ones, perhaps changed, then new ones.

        Every run plans before it reads, so this is where to fix the point at which it stops.
        Windows still due from an earlier plan are read whether or not they are returned.
        """

    @abstractmethod
    def read(self, window: Window, context: ReadContext) -> Reading:
        """Yield what the window holds now, from its position on. The log drops repeats."""

    def reread(self, records: Sequence[Unreadable], context: ReadContext) -> Reading:
        """Try records that were set aside. Those not yielded as unreadable again are retired."""
        yield from records

    @abstractmethod
    def poll(self, windows: Sequence[Window], context: ReadContext, cursor: Json) -> Poll:
        """Say cheaply whether a run would find something new.

        What the last run already tried and failed on is not new: the pipeline retries that.
        Changes to `cursor` are kept until the next tick; changes to `context.memory` are not.
        """


class SnapshotStream(Stream):
    """A stream whose every read is the source's whole present state, each aspect once.

    Its windows are the days on which it was read. What a read without failures leaves out is
    gone: shared lists are emptied, and stale entities removed if the recipe asks for that.
    """

    def plan(self, windows: Sequence[Window], context: ReadContext) -> Sequence[Window]:
        return [Window(datetime.now(UTC).date().isoformat())]


def chunks(proposals: Iterable[Proposal]) -> Iterator[Chunk]:
    return map(Chunk, to_batches(proposals))


class SourceConfig(Options):
    stateful_ingestion: StatefulIngestion = Field(
        StatefulIngestion(), description="What is remembered between runs, and stale removal."
    )


ConfigT = TypeVar("ConfigT", bound=SourceConfig)


class Source(ABC, Generic[ConfigT]):
    """Constructing one touches no file or network, and its module imports nothing heavy."""

    config_type: ClassVar[type[SourceConfig]]
    kind: ClassVar[str]  # the asset's badge in the Dagster UI
    # A mirror copies aspects that someone else authored: they replace the destination's whole,
    # and an aspect that vanishes is reported instead of emptied. Other sources answer only for
    # the entities to which they gave a `status`.
    mirrors: ClassVar[bool] = False
    poll_interval_seconds: ClassVar[int] = 30

    def __init__(self, config: ConfigT, datahub_api: DataHubApi | None = None) -> None:
        self.config = config
        self.datahub_api = datahub_api

    @abstractmethod
    def identity(self) -> str:
        """Which system this reads, without secrets. A recipe's name is tied to it."""

    @abstractmethod
    def streams(self) -> Sequence[Stream]:
        """In the order in which they are read and published."""

    @abstractmethod
    def check(self, report: Report) -> None:
        """Try each connection and permission, with a note or a failure for each."""

    def leave_out(self, output_file: Path) -> None:
        """Never read the recipe's own output, whose old values would replace newer ones."""
        return

    def selection(self) -> str:
        """The options that shape the output. When they change, every window is read again."""
        return self.config.model_dump_json(exclude={"stateful_ingestion"})

    def selects(self, batch: pa.RecordBatch) -> pa.BooleanArray | None:
        """Which logged rows today's filters allow, by `urn` and `aspect`. None means all."""
        return None

    def forwards(self, batch: pa.RecordBatch) -> pa.BooleanArray | None:
        """Which rows `selects` allows only for a destination filled under other filters."""
        return None

    @property
    def merges(self) -> bool:
        """Whether remote sinks patch shared lists, so that people's edits survive."""
        return not self.mirrors

    @property
    def borrows(self) -> Callable[[str], bool] | None:
        """Tells the URNs that are another tool's: their shared lists are never replaced whole."""
        return None

    @property
    def is_whole_catalog(self) -> bool:
        """Whether a destination should have no other entity that `selects` allows."""
        return False

    @property
    def keeps_history(self) -> bool:
        """Whether a destination should receive superseded values too."""
        return False

    @property
    def rows_in_flight(self) -> int | None:
        """The most rows that may be sent twice after a crash. None leaves it to the sink."""
        return None
