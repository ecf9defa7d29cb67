"""The `aspects` stream of a recipe without database access."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import pyarrow.compute as pc

from metadata_assets.common.entity_listing import ENTITY_TYPES
from metadata_assets.model.aspects import is_removal
from metadata_assets.sources.base import (
    Json,
    Poll,
    ReadContext,
    Reading,
    SnapshotStream,
    Unreadable,
    Window,
)
from metadata_assets.sources.datahub.api import EntityApi, RefusalError, in_requests
from metadata_assets.sources.datahub.config import DataHubSourceConfig
from metadata_assets.sources.datahub.copying import rows_to_copy
from metadata_assets.sources.datahub.filters import AspectFilter
from metadata_assets.sources.datahub.reconciliation import PassSchedule
from metadata_assets.sources.datahub.rows import Row, to_chunks


@dataclass(frozen=True)
class _WholeEntities:
    rows: Sequence[Row]

    def soft_deleted(self, urns: Collection[str]) -> set[str]:
        return {r[0] for r in self.rows if r[1] == "status" and r[0] in urns and is_removal(r[2])}

    def keys_of(self, urns: Collection[str]) -> list[tuple[str, str]]:
        return [(row[0], row[1]) for row in self.rows if row[0] in urns]


class ApiStream(SnapshotStream):
    description = "One row for each versioned aspect that had changed when the API was read."

    def __init__(self, api: EntityApi, config: DataHubSourceConfig) -> None:
        self._api = api
        self._config = config
        self._schedule = PassSchedule(config)

    def read(self, window: Window, context: ReadContext) -> Reading:
        workers = self._config.max_workers
        with ThreadPoolExecutor(workers) as pool:
            requests: deque[tuple[list[str], Callable[[], list[Row]]]] = deque()
            for urns in self._groups(context):
                requests.append((urns, pool.submit(self._api.rows_of, urns).result))
                if len(requests) > workers:
                    yield from self._answer(*requests.popleft(), context)
            for request in requests:
                yield from self._answer(*request, context)
        self._schedule.pass_finished(context.memory)

    def poll(self, windows: Sequence[Window], context: ReadContext, cursor: Json) -> Poll:
        return self._schedule.poll(context.memory)  # the API cannot say what has changed

    def _groups(self, context: ReadContext) -> Iterator[list[str]]:
        listed: set[int] = set()  # hashes, which take a fraction of the URNs' memory
        for urns in self._listings(context):
            yield from in_requests({urn for urn in urns if hash(urn) not in listed})
            listed.update(map(hash, urns))
        # An entity that the search index has missed must not be taken for deleted.
        for batch in context.log.current(columns=["urn"]):
            missed = [urn for urn in pc.unique(batch["urn"]).to_pylist() if hash(urn) not in listed]
            listed.update(map(hash, missed))
            yield from in_requests(missed)

    def _listings(self, context: ReadContext) -> Iterator[list[str]]:
        withheld = AspectFilter(self._config).withheld
        context.report.note("Not read", f"{', '.join(withheld)} (see include_instance_data)")
        for kind in (kind for kind in ENTITY_TYPES if kind not in withheld):
            pages = self._api.urns_of(kind)
            try:
                yield next(pages)
            except RefusalError as error:
                # Every server knows datasets, so a refusal of those is about the server.
                if kind == "dataset" or error.status not in (400, 403, 404):
                    raise
                if error.status == 403:
                    context.report.fail("The token may not list an entity type", str(error))
            else:
                yield from pages

    def _answer(
        self, urns: list[str], fetch: Callable[[], list[Row]], context: ReadContext
    ) -> Reading:
        try:
            rows = fetch()
        except RefusalError as error:
            if error.status not in (400, 403, 422):
                raise
            yield from self._isolate(urns, error, context)
            return
        kept, forwarded = rows_to_copy(rows, _WholeEntities(rows), self._config, context)
        yield from to_chunks([*kept, *forwarded], self._config, context.report)

    def _isolate(self, urns: list[str], error: RefusalError, context: ReadContext) -> Reading:
        if len(urns) == 1:
            if self._config.urn_pattern.allows(urns[0]):
                yield Unreadable(urns[0], str(error), urns[0])
            return
        for half in (urns[: len(urns) // 2], urns[len(urns) // 2 :]):
            yield from self._answer(half, partial(self._api.rows_of, half), context)
