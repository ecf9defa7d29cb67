"""Proof that the destination holds what the source holds now."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from metadata_assets.common.errors import RecipeError
from metadata_assets.common.files import replacing
from metadata_assets.model.batch import BATCH_SCHEMA
from metadata_assets.model.urns import entity_type
from metadata_assets.pipeline.comparing import differences
from metadata_assets.pipeline.extraction import extract
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.pipeline.steps import StepResult, guarded
from metadata_assets.pipeline.windows import open_for_reading
from metadata_assets.sinks.base import Difference
from metadata_assets.store.appender import Appender
from metadata_assets.store.key_index import logged_keys
from metadata_assets.store.log import Log

EXAMPLES_KEPT = 5


@dataclass
class Verification:
    steps: list[StepResult] = field(default_factory=list)
    compared: int = 0
    # By kind of difference, entity type and aspect.
    counts: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    examples: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    full_list: Path | None = None
    rows_to_repair: list[int] = field(default_factory=list)
    # How many of those the destination has already refused, by the status of the refusal.
    refused: Counter[str] = field(default_factory=Counter)

    @property
    def completed(self) -> bool:
        return not any(step.failed for step in self.steps)

    @property
    def matches(self) -> bool:
        """A destination may have a life of its own, and the user may have given up on a row."""
        return self.completed and len(self.rows_to_repair) == self.refused["dismissed"]


def verify(pipeline: Pipeline, *, repair: bool = False) -> Verification:
    """With `repair`, log the missing and different aspects again, for the caller to publish."""
    recipe, verification = pipeline.recipe, Verification()
    if recipe.sink is None:
        raise RecipeError(f"{recipe.path}: there is no sink to compare with. Add one.")
    pipeline.record()
    # Without the lock, a repair could log what we read here after a newer value.
    with pipeline.lock("extraction"), pipeline.store.scratch(inherit=False) as store:
        fresh = replace(pipeline, store=store)
        verification.steps += [extract(fresh, stream) for stream in fresh.streams.values()]
        if not verification.completed:
            return verification
        with guarded(fresh, recipe.destination or "") as result:
            pipeline.progress("Reading the destination", 0, None)
            dismissed = {r.locator for r in pipeline.state.set_aside() if r.status == "dismissed"}
            for record in fresh.state.set_aside():
                tell = result.report.warn if record.locator in dismissed else result.report.fail
                tell("Could not be read", f"{record.locator}: {record.reason}")
            expected = fresh.log()
            found = differences(pipeline, recipe.sink, expected, result.report)
            _collect(pipeline, found, verification)
            verification.compared = sum(map(len, expected.current(columns=["row"])))
            verification.refused = _refused(pipeline, expected, verification.rows_to_repair)
            if repair:
                _log_again(pipeline, expected, verification.rows_to_repair, result)
        verification.steps.append(result)
    return verification


def _collect(pipeline: Pipeline, found: Iterable[Difference], verification: Verification) -> None:
    verification.full_list = pipeline.store.folder / "verify" / f"{pipeline.recipe.slug}.jsonl"
    with replacing(verification.full_list) as file:
        for kind, urn, aspect, row in found:
            file.write(msgspec.json.encode({"kind": kind, "urn": urn, "aspect": aspect}) + b"\n")
            verification.counts[kind, entity_type(urn) or "(no URN)", aspect] += 1
            if len(verification.examples[kind]) < EXAMPLES_KEPT:
                verification.examples[kind].append(f"{aspect} of {urn}")
            if row is not None:
                verification.rows_to_repair.append(row)


def _refused(pipeline: Pipeline, expected: Log, rows: list[int]) -> Counter[str]:
    def values(log: Log, rows: Iterable[int]) -> Iterator[tuple[int, tuple[bytes, int]]]:
        for batch in log.take(rows):
            for row in batch.select(["row", "key", "digest"]).to_pylist():
                yield row["row"], (row["key"], row["digest"])

    records = pipeline.state.set_aside(pipeline.recipe.destination)
    by_row = {int(record.locator): record.status for record in records}
    statuses = {value: by_row[row] for row, value in values(pipeline.log(), by_row)}
    differing = values(expected, rows if statuses else ())
    return Counter(statuses[value] for _, value in differing if value in statuses)


def _log_again(pipeline: Pipeline, expected: Log, rows: list[int], result: StepResult) -> None:
    log, _ = open_for_reading(pipeline, result.report)
    with Appender(log) as appender:

        def append(batches: Iterable[pa.RecordBatch], *, keep_repeats: bool) -> None:
            for batch in batches:
                appender.append(batch.select(BATCH_SCHEMA.names), keep_repeats=keep_repeats)
                if appender.is_full:
                    appender.commit()

        # History that no run has read yet would count as seen once a later value is logged.
        if pipeline.recipe.source.keeps_history:
            append(_history_of(expected, rows), keep_repeats=False)
        append(expected.take(rows), keep_repeats=True)
        appender.commit()


def _history_of(log: Log, rows: list[int]) -> Iterator[pa.RecordBatch]:
    is_wanted = np.zeros(log.end_row, bool)
    is_wanted[rows] = True

    def leads_up_to_one(batch: pa.RecordBatch) -> pa.BooleanArray:
        newest = log.newest_rows(logged_keys(batch))
        is_history = (np.asarray(batch["version"]) > 0) & (np.asarray(batch["row"]) < newest)
        return pa.array(is_history & is_wanted[newest])

    return log.scan(where=leads_up_to_one)
