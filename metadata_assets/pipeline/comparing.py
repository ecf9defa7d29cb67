"""The differences between a fresh reading of the source and the destination."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import compress, islice
from typing import Any

import numpy as np
import pyarrow.compute as pc

from metadata_assets.common.report import Report
from metadata_assets.model.batch import BATCH_ROWS, make_batch
from metadata_assets.model.urns import entity_type, key_aspect
from metadata_assets.pipeline.pipeline import Pipeline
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
    if source.is_whole_catalog:
        yield from _selected(source, _extra_entities(source, sink, expected, report))


def _extra_entities(
    source: Source[Any], sink: Sink[Any], expected: Log, report: Report
) -> Iterator[Difference]:
    types: set[str] = set()
    hashes = [np.zeros(1, np.int64)]  # a fraction of the URNs' memory
    for batch in expected.current(columns=["urn"]):
        urns = pc.unique(batch["urn"]).to_pylist()
        types.update(map(entity_type, urns))
        hashes.append(np.fromiter(map(hash, urns), np.int64))
    known = np.unique(np.concatenate(hashes))

    def unknown_among(urns: list[str]) -> list[str]:
        listed = np.fromiter(map(hash, urns), np.int64)
        is_unknown = known.take(np.searchsorted(known, listed), mode="clip") != listed
        keys = (Difference("extra", urn, key_aspect(urn)) for urn in compress(urns, is_unknown))
        return [key.urn for key in _selected(source, keys)]

    return sink.extra_entities(sorted(filter(None, types)), unknown_among, report)


def _selected(source: Source[Any], found: Iterable[Difference]) -> Iterator[Difference]:
    found = iter(found)
    while some := list(islice(found, BATCH_ROWS)):
        _, urns, aspects, _ = zip(*some, strict=True)
        selected = source.selects(make_batch(urns, aspects, [""] * len(some)))
        flags = [True] * len(some) if selected is None else selected.to_pylist()
        yield from (d for d, flag in zip(some, flags, strict=True) if flag or d.kind != "extra")
