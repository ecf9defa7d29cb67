"""Windows that workers have read, kept beside the log until one extraction commits them.

A staged window is only a shortcut. Whenever it is absent, damaged or may be out of date, the
extraction reads the source itself.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from typing import BinaryIO

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from xxhash import xxh3_128_hexdigest

from metadata_assets.common.report import Finding, Report
from metadata_assets.model.batch import BATCH_SCHEMA
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.sources.base import (
    Chunk,
    Json,
    ReadContext,
    Reading,
    Stream,
    Unreadable,
    Window,
)
from metadata_assets.store.folders import SegmentFolder

_STEP = "staging"
_MANIFEST_KEY = b"metadata_assets.staged"
_NO_ROWS = pa.RecordBatch.from_pylist([], BATCH_SCHEMA)


class _Item(msgspec.Struct, omit_defaults=True):
    row_group: int | None = None
    position: Json | None = None
    unreadable: Unreadable | None = None


class _Manifest(msgspec.Struct):
    """Kept in the Parquet footer, so that a window is staged whole or not at all."""

    items: list[_Item]
    learnt: Json  # what the reading changed in the source's memory
    counts: dict[str, int]
    warnings: dict[str, Finding]


def announce(pipeline: Pipeline, run_id: str, keys: list[str]) -> None:
    """Make this the only run that stages windows. Hold the extraction lock."""
    _discard_files(pipeline)
    state = pipeline.state
    state.save_notes(_STEP, dict.fromkeys(state.notes(_STEP)) | {run_id: json.dumps(keys)})


def announced_keys(pipeline: Pipeline, run_id: str) -> list[str]:
    """Empty once another extraction has begun."""
    return list(json.loads(pipeline.state.notes(_STEP).get(run_id, "[]")))


@contextmanager
def claim(
    pipeline: Pipeline, run_id: str | None, context: ReadContext
) -> Iterator["Staging | None"]:
    """Every extraction starts here, and so outdates what others staged. Hold the lock."""
    announced = pipeline.state.notes(_STEP)
    if announced:
        pipeline.state.save_notes(_STEP, dict.fromkeys(announced))
    yield Staging(pipeline, run_id, context) if run_id and run_id in announced else None
    if announced:
        _discard_files(pipeline)


class Staging:
    """One run's staged windows. Make it before any of them is committed."""

    def __init__(self, pipeline: Pipeline, run_id: str, context: ReadContext) -> None:
        self._folder = _folder(pipeline)
        self._recipe = pipeline.recipe
        self._run_id = run_id
        self._context = context
        self._memory = deepcopy(context.memory)

    def write(self, stream: Stream, window: Window, reading: Reading) -> None:
        with self._folder.create(self._name(stream, window)) as file:
            self._write(file, reading)

    def read(self, stream: Stream, window: Window) -> Reading:
        name, context = self._name(stream, window), self._context
        try:
            with self._folder.open(name) as file:
                yield from _replay(file, context)
            context.report.count("windows read by workers")
            return
        except FileNotFoundError:
            pass
        except (OSError, pa.ArrowInvalid):
            message = "A staged window was damaged, so the source is read again"
            context.report.warn(message, self._folder.location(name))
        # As its worker would have: what other windows learnt would have it read their rows again.
        stand_in = replace(context, memory=deepcopy(self._memory))
        yield from stream.read(window, stand_in)
        context.memory.update(self._learnt(stand_in))

    def _learnt(self, context: ReadContext) -> Json:
        return {k: v for k, v in context.memory.items() if v != self._memory.get(k)}

    def _name(self, stream: Stream, window: Window) -> str:
        """A worker that started from other premises has written under another name."""
        recipe = self._recipe
        premises = [recipe.identity, recipe.selection(), self._memory, stream.name, window]
        digest = xxh3_128_hexdigest(msgspec.json.encode(premises, order="sorted"))
        return f"{self._run_id}-{digest}.staged"

    def _write(self, file: BinaryIO, reading: Reading) -> None:
        items, row_groups, report = [], 0, self._context.report
        with pq.ParquetWriter(
            file,
            BATCH_SCHEMA,
            compression="zstd",
            use_dictionary=False,
            write_statistics=False,
            write_page_checksum=True,
        ) as writer:
            for item in reading:
                if isinstance(item, Unreadable):
                    reason = self._recipe.scrub(item.reason)
                    scrubbed = Unreadable(item.locator, reason, item.urn, item.aspect)
                    items.append(_Item(unreadable=scrubbed))
                elif isinstance(item, Chunk) and len(item.batch):
                    writer.write(item.batch, row_group_size=len(item.batch))
                    items.append(_Item(row_groups, item.position))
                    row_groups += 1
                elif isinstance(item, Chunk):
                    items.append(_Item(None, item.position))
            manifest = _Manifest(items, self._learnt(self._context), report.counts, report.warnings)
            writer.add_key_value_metadata({_MANIFEST_KEY: msgspec.json.encode(manifest)})


def _replay(source: pa.NativeFile, context: ReadContext) -> Reading:
    file = pq.ParquetFile(source, pre_buffer=False, page_checksum_verification=True)
    manifest = msgspec.json.decode(file.metadata.metadata[_MANIFEST_KEY], type=_Manifest)
    for item in manifest.items:
        if item.unreadable:
            yield item.unreadable
        elif item.row_group is None:
            yield Chunk(_NO_ROWS, item.position)
        else:
            rows = file.read_row_group(item.row_group, use_threads=False)
            yield Chunk(rows.combine_chunks().to_batches()[0], item.position)
    context.memory.update(manifest.learnt)
    _add_findings(context.report, manifest)


def _add_findings(report: Report, manifest: _Manifest) -> None:
    for label, amount in manifest.counts.items():
        report.count(label, amount)
    for message, finding in manifest.warnings.items():
        for example in finding.examples + [""] * (finding.count - len(finding.examples)):
            report.warn(message, example)


def _folder(pipeline: Pipeline) -> SegmentFolder:
    return pipeline.store.segment_folder(f"{pipeline.record().folder}.staging")


def _discard_files(pipeline: Pipeline) -> None:
    folder = _folder(pipeline)
    for file in folder.sizes():
        folder.delete(file)
