"""Running one step so that its end, good or bad, is recorded and free of secrets."""

import os
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from metadata_assets.common.errors import IngestError
from metadata_assets.common.report import Finding, Report
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.pipeline.windows import replace_lost_segments
from metadata_assets.recipes.secrets import Scrubber
from metadata_assets.store.log import DamagedSegmentError

PREVIEW_ROWS = 10
PREVIEW_CHARACTERS = 160


@dataclass
class StepResult:
    step: str  # a stream's name, or a destination
    report: Report = field(default_factory=Report)
    error: str | None = None  # what stopped it
    seconds: float = 0
    rows_read: int = 0
    rows: int = 0  # logged, or delivered
    first_row: int = 0  # where the log ended before an extraction
    by_entity_type: Counter[str] = field(default_factory=Counter)
    preview: list[tuple[str, str, str]] = field(default_factory=list)
    windows: list[str] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return bool(self.error or self.report.failures)

    def tally(self, batch: pa.RecordBatch) -> None:
        self.rows += len(batch)
        types = pc.extract_regex(batch["urn"], r"^urn:li:(?P<type>\w+)").field("type")
        for counted in pc.value_counts(types).to_pylist():
            self.by_entity_type[counted["values"] or "(no URN)"] += counted["counts"]
        for row in batch.slice(0, PREVIEW_ROWS - len(self.preview)).to_pylist():
            self.preview.append((row["urn"], row["aspect"], row["value"][:PREVIEW_CHARACTERS]))


def explain(error: Exception) -> str:
    if isinstance(error, IngestError):
        return str(error)
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror or error}. Check the disk and permissions, then run again."
    if isinstance(error, sa.exc.DBAPIError):
        return f"The state database failed: {error.orig}. Check it and its disk, then run again."
    if os.environ.get("METADATA_ASSETS_DEBUG"):
        return "".join(traceback.format_exception(error))
    return (
        f"Unexpected {type(error).__name__}: {error}. "
        "Run again with METADATA_ASSETS_DEBUG=1 and report what it prints."
    )


@contextmanager
def guarded(pipeline: Pipeline, step: str) -> Iterator[StepResult]:
    """Turn any error in the block into the result's `error`."""
    result = StepResult(step)
    started = time.monotonic()
    try:
        try:
            yield result
        except DamagedSegmentError as error:
            with pipeline.lock("extraction"):
                if error.segment in (log := pipeline.log()).segments:
                    replace_lost_segments(pipeline, log, [error.segment])
            raise
    except Exception as error:
        result.error = pipeline.recipe.scrub(explain(error))
    result.seconds = time.monotonic() - started
    scrub_report(result.report, pipeline.recipe.scrub)


@contextmanager
def recorded(pipeline: Pipeline, step: str) -> Iterator[StepResult]:
    """As `guarded`, and keep the outcome for `status` and for the sensor's back-off."""
    state = pipeline.state
    failures = 1
    with guarded(pipeline, step) as beginning:
        pipeline.record()
        if previous := state.outcomes().get(step):
            failures += previous.failures_in_a_row
        # Counted as a failure until it ends, because a killed process cannot say so itself.
        state.save_outcome(step, "started, and has not finished", failures)
    if beginning.error:  # the caller's block cannot be skipped in any other way
        raise IngestError(beginning.error)
    with guarded(pipeline, step) as result:
        yield result
    summary = result.error or "; ".join(result.report.failures) or f"{result.rows:,} aspects"
    with suppress(sa.exc.DBAPIError):  # on a full disk, the result already says so
        state.save_outcome(step, summary, failures if result.failed else 0)


def scrub_report(report: Report, scrub: Scrubber) -> None:
    report.notes = {scrub(label): scrub(text) for label, text in report.notes.items()}
    report.warnings, report.failures = (
        {
            scrub(message): Finding(finding.count, list(map(scrub, finding.examples)))
            for message, finding in findings.items()
        }
        for findings in (report.warnings, report.failures)
    )
