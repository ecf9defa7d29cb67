"""The differences between a fresh reading of the source and the destination."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pyarrow.compute as pc

from metadata_assets.common.groups import groups
from metadata_assets.common.report import Report
from metadata_assets.model.batch import BATCH_ROWS, is_event, make_batch
from metadata_assets.model.urns import entity_type, key_aspect
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.pipeline.removal import logged_statuses
from metadata_assets.sinks.base import Difference, Sink
from metadata_assets.sources.base import Source
from metadata_assets.store.log import Log


def differences(
    pipeline: Pipeline, sink: Sink[Any], expected: Log, report: Report
) -> Iterator[Difference]:
    recipe, source = pipeline.recipe, pipeline.recipe.source
    merges = recipe.merges or (recipe.writes_remotely and bool(source.borrows))
    sink = sink.remembering(partial(pipeline.state.notes, recipe.destination or ""))
    found = sink.compare(expected, merges, report)
    # What the recipe leaves out may well be at the source too, so it is no extra.
    yield from _selected(source, found) if sink.remote else found
    if source.mirrors and sink.remote:
        known = _Entities(expected)
        for urn in _vanished(pipeline.log(), known):
            report.warn("Copied earlier, and since deleted at the source", urn)
        if source.is_whole_catalog:
            unknown_among = partial(_wanted_but_unknown, source, known)
            yield from _selected(source, sink.extra_entities(known.types, unknown_among, report))


class _Entities:
    """Those of which a log holds a value, as hashes: a fraction of the URNs' memory."""

    def __init__(self, log: Log) -> None:
        types: set[str] = set()
        hashes = [np.zeros(1, np.int64)]
        for urns in _urns_in(log):
            types.update(map(entity_type, urns))
            hashes.append(np.fromiter(map(hash, urns), np.int64))
        self.types = sorted(filter(None, types))
        self._hashes = np.unique(np.concatenate(hashes))

    def lacks(self, urns: list[str]) -> list[str]:
        asked = np.fromiter(map(hash, urns), np.int64)
        nearest = self._hashes.take(np.searchsorted(self._hashes, asked), mode="clip")
        return list(compress(urns, nearest != asked))


def _urns_in(log: Log) -> Iterator[list[str]]:
    for batch in log.current(where=lambda rows: pc.invert(is_event(rows)), columns=["urn"]):
        yield pc.unique(batch["urn"]).to_pylist()


def _vanished(log: Log, known: _Entities) -> list[str]:
    gone = {urn for urns in _urns_in(log) for urn in known.lacks(urns)}
    is_removed = logged_statuses(log, gone)
    return sorted(urn for urn in gone if not is_removed.get(urn))


def _wanted_but_unknown(source: Source[Any], known: _Entities, urns: list[str]) -> list[str]:
    keys = (Difference("extra", urn, key_aspect(urn)) for urn in known.lacks(urns))
    return [key.urn for key in _selected(source, keys)]


def _selected(source: Source[Any], found: Iterable[Difference]) -> Iterator[Difference]:
    for some in groups(found, BATCH_ROWS):
        _, urns, aspects, _ = zip(*some, strict=True)
        selected = source.selects(make_batch(urns, aspects, [""] * len(some)))
        flags = [True] * len(some) if selected is None else selected.to_pylist()
        yield from (d for d, flag in zip(some, flags, strict=True) if flag or d.kind != "extra")
