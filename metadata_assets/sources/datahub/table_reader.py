"""From pages of the table's current rows to chunks, with their history if it is wanted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from metadata_assets.model.aspects import is_removal
from metadata_assets.model.batch import BATCH_BYTES
from metadata_assets.sources.base import ReadContext, Reading, Unreadable
from metadata_assets.sources.datahub.config import DataHubSourceConfig
from metadata_assets.sources.datahub.copying import rows_to_copy
from metadata_assets.sources.datahub.rows import Row, to_chunks
from metadata_assets.sources.datahub.table import AspectTable


class TableReader:
    def __init__(
        self, table: AspectTable, config: DataHubSourceConfig, context: ReadContext
    ) -> None:
        self._table = table
        self._config = config
        self._context = context

    def read(self, page: Sequence[Row]) -> Reading:
        config, report = self._config, self._context.report
        rows, forwarded = rows_to_copy(page, self._table, config, self._context)
        for group in self._with_history(rows) if config.include_all_versions else [rows]:
            yield from to_chunks(group, config, report)
        yield from to_chunks(forwarded, config, report)

    def read_restored(self, page: Sequence[Row], since: int) -> Reading:
        """What was left out while an entity was deleted, for each that may have come back."""
        if self._config.include_soft_deleted_entities:
            return
        statuses = (row for row in page if row[1] == "status" and row[4] > since)
        live = {row[0] for row in statuses if not is_removal(row[2])}
        in_page = {(row[0], row[1]) for row in page}
        for others in self._table.current_of(live):
            yield from self.read([row for row in others if (row[0], row[1]) not in in_page])

    def read_again(self, records: Sequence[Unreadable]) -> Reading:
        keys = {(record.urn, record.aspect) for record in records}
        for page in self._table.current_of({urn for urn, _ in keys}):
            yield from self.read([row for row in page if (row[0], row[1]) in keys])

    def _with_history(self, rows: Sequence[Row]) -> Iterator[list[Row]]:
        """Groups of bounded size, in which each aspect's history leads up to its current row."""
        current = {(row[0], row[1]): row for row in rows}
        urns, aspects = {urn for urn, _ in current}, {aspect for _, aspect in current}
        history: dict[tuple[str, str], list[Row]] = defaultdict(list)
        size = 0
        for urn, aspect, value, system_metadata, time, version in self._table.history_of(
            urns, aspects
        ):
            if (key := (urn, aspect)) not in current:
                continue
            if size >= BATCH_BYTES and key not in history:
                yield [row for k, past in history.items() for row in (*past, current.pop(k))]
                history, size = defaultdict(list), 0
            # Dated later than the current value, it would be replayed at every reading.
            time = min(time, current[key][4])
            history[key].append((urn, aspect, value, system_metadata, time, version))
            size += len(value or "")
        yield [row for key, last in current.items() for row in (*history.get(key, ()), last)]
