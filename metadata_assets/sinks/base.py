"""What a sink implements. The pipeline keeps its cursor and retries what it refuses."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Generic, Literal, NamedTuple, Protocol, Self, TypeVar

import pyarrow as pa

from metadata_assets.common.options import Options
from metadata_assets.common.report import Report
from metadata_assets.model.log_view import LogView, RowFilter


class Refusal(NamedTuple):
    """A row that the destination did not take, or would have dropped."""

    row: int
    urn: str
    aspect: str
    reason: str


@dataclass(frozen=True)
class Receipt:
    """Every backlog row below `next_row` is now acknowledged or refused.

    It is saved in one transaction before the sink goes on.
    """

    next_row: int
    refusals: Sequence[Refusal] = ()
    notes: Mapping[str, str | None] = field(default_factory=dict)  # None deletes a note


class Difference(NamedTuple):
    kind: Literal["missing", "different", "extra"]
    urn: str
    aspect: str
    row: int | None = None  # in the expected log; None for an extra


class Backlog(Protocol):
    """What one destination has yet to receive: rows to retry, then those past its cursor."""

    @property
    def log(self) -> LogView:
        """The whole log. Its `current` and `latest` apply the recipe's filters too."""

    @property
    def end_row(self) -> int:
        """The `next_row` of the last receipt."""

    @property
    def replay_until(self) -> int:
        """Rows below this refill a new or wiped destination: assume that it holds nothing."""

    @property
    def retry_rows(self) -> Sequence[int]:
        """The rows that the destination refused before, and that are now offered again."""

    @property
    def merges(self) -> bool:
        """Whether to change only what differs from `previous_value`, sparing people's edits."""

    @property
    def borrows(self) -> Callable[[str], bool] | None:
        """Tells the URNs whose shared lists are only added to, even if `merges` is false."""

    @property
    def rows_in_flight(self) -> int | None:
        """The most rows that may be sent and not yet covered by a receipt."""

    def batches(self, where: RowFilter | None = None) -> Iterator[pa.RecordBatch]:
        """Rows of `LOG_SCHEMA` in order. Call it again for another pass.

        If `merges`, a column `previous_value` holds what the destination last took for the
        aspect, and null means send it all. Such a backlog holds one new value for each aspect.
        """

    def notes(self, keys: Iterable[str]) -> dict[str, str]:
        """What earlier receipts noted about this destination."""


Recall = Callable[[Iterable[str]], dict[str, str]]  # as `Backlog.notes`
UrnFilter = Callable[[list[str]], list[str]]

ConfigT = TypeVar("ConfigT", bound=Options)


class Sink(ABC, Generic[ConfigT]):
    """Constructing one touches no file or network, and its module imports nothing heavy."""

    config_type: ClassVar[type[Options]]
    kind: ClassVar[str]  # the asset's badge in the Dagster UI
    remote: ClassVar[bool] = True
    # Whether every run publishes, even an empty backlog, so that the sink can look again for
    # what it waits for. Unlike `needs_refresh`, this starts no run.
    revisits: ClassVar[bool] = False

    def __init__(self, config: ConfigT) -> None:
        self.config = config

    @abstractmethod
    def address(self) -> str:
        """Names the destination, without secrets. Each address has its own cursor."""

    @abstractmethod
    def check(self, report: Report) -> None:
        """Try the connection and permissions, with a note or a failure for each. No writes."""

    @abstractmethod
    def publish(self, backlog: Backlog, report: Report) -> Iterator[Receipt]:
        """Deliver the backlog, keeping writes to one aspect in order.

        A bad row becomes a `Refusal`. A fault that would hit every row raises `IngestError`.
        """

    @abstractmethod
    def compare(self, expected: LogView, merges: bool, report: Report) -> Iterator[Difference]:
        """Read the destination back. If `merges`, what people added is no difference."""

    def extra_entities(
        self, source_types: Iterable[str], unknown_among: UrnFilter, report: Report
    ) -> Iterator[Difference]:
        """The aspects of live entities that the source lacks, unless `compare` gives them."""
        return iter(())

    def remembering(self, recall: Recall) -> Self:
        """A sink whose `compare` can consult the notes that its receipts left."""
        return self

    @property
    def output_file(self) -> Path | None:
        """The file that publishing replaces whole, which no other recipe may then write."""
        return None

    def needs_refresh(self) -> bool:
        """Whether to publish even an empty backlog, as when an output file has gone."""
        return False

    def link(self, urn: str) -> str | None:
        """The URL of an entity's page at the destination."""
        return None
