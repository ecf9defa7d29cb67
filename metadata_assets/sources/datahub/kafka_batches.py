"""From decoded messages to batches of what the recipe copies."""

from collections import Counter
from collections.abc import Callable, Collection

import pyarrow as pa
import pyarrow.compute as pc

from metadata_assets.common.report import Report
from metadata_assets.model.aspect_kinds import TIMESERIES_ASPECTS
from metadata_assets.model.batch import (
    BATCH_BYTES,
    BATCH_ROWS,
    EVENT_VERSION,
    Proposal,
    is_among,
    make_batch,
)
from metadata_assets.sources.datahub.config import DataHubSourceConfig
from metadata_assets.sources.datahub.filters import AspectFilter
from metadata_assets.sources.datahub.kafka_changes import ChangeDecoder, UndecodableError

SoftDeleted = Callable[[Collection[str]], set[str]]  # which of these URNs are, at the source


class Batcher:
    def __init__(
        self,
        config: DataHubSourceConfig,
        decode: ChangeDecoder,
        soft_deleted: SoftDeleted,
        report: Report,
    ) -> None:
        self.report = report
        self.left_out: set[str] = set()  # soft-deleted entities whose events were dropped
        self._config = config
        self._decode = decode
        self._soft_deleted = soft_deleted
        self._filter = AspectFilter(config)
        self._has_better_values = bool(config.database_connection or config.pull_from_datahub_api)
        self._pending: list[Proposal] = []
        self._size = 0
        self._skipped: Counter[str] = Counter()

    @property
    def is_full(self) -> bool:
        return len(self._pending) >= BATCH_ROWS or self._size >= BATCH_BYTES

    def add(self, payload: bytes | None, *, is_late: bool) -> None:
        """A message `is_late` if a later one may already be in the log."""
        if payload is None:
            self._skipped["tombstones skipped"] += 1
        elif proposal := self._proposal(payload, is_late):
            self._pending.append(proposal)
            self._size += len(proposal.value)

    def take(self) -> pa.RecordBatch:
        columns = list(zip(*self._pending, strict=True)) or [(), (), ()]
        batch = make_batch(*columns)
        for label, amount in self._skipped.items():
            self.report.count(label, amount)
        self._pending, self._size, self._skipped = [], 0, Counter()

        batch = batch.filter(self._filter.allows(batch["urn"], batch["aspect"], self.report))
        if len(batch) and not self._config.include_soft_deleted_entities:
            urns = pc.unique(batch["urn"]).to_pylist()
            self.left_out |= (deleted_urns := self._soft_deleted(urns))
            deleted = is_among(batch["urn"], deleted_urns)
            self.report.count("events of soft-deleted entities left out", deleted.true_count)
            batch = batch.filter(pc.invert(deleted))
        return batch

    def _proposal(self, payload: bytes, is_late: bool) -> Proposal | None:
        try:
            proposal = self._decode(payload)
        except UndecodableError as error:
            if error.urn and not self._is_wanted(error.urn, error.aspect):
                return None
            raise
        if proposal is None:
            self._skipped["deletions skipped"] += 1
            return None
        if not self._config.preserve_system_metadata:
            proposal = proposal._replace(system_metadata=None)
        if proposal.aspect in TIMESERIES_ASPECTS or proposal.version == EVENT_VERSION:
            return proposal
        if self._has_better_values:
            self._skipped["versioned aspects left to the database or API"] += 1
            return None
        # As history, it gives way to any later value in the log.
        return proposal._replace(version=1) if is_late else proposal

    def _is_wanted(self, urn: str, aspect: str) -> bool:
        allowed = self._filter.allows(pa.array([urn]), pa.array([aspect]), self.report)
        return bool(allowed.true_count)
