"""From a stream to the log."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa

from metadata_assets.common.options import AllowDeny
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.pipeline.removal import Sightings, consequences
from metadata_assets.pipeline.staging import Staging, claim
from metadata_assets.pipeline.stamping import Stamper
from metadata_assets.pipeline.steps import StepResult, recorded
from metadata_assets.pipeline.transforming import Transformation
from metadata_assets.pipeline.windows import (
    load_windows,
    open_for_reading,
    plan_windows,
    save_window,
)
from metadata_assets.sources.base import (
    Chunk,
    Json,
    ReadContext,
    Reading,
    SnapshotStream,
    Stream,
    Unread,
    Unreadable,
    Window,
    chunks,
)
from metadata_assets.store import tables
from metadata_assets.store.appender import Appender
from metadata_assets.store.records import SetAside

COMMIT_EVERY_SECONDS = 30


@dataclass(frozen=True)
class ReadChoices:
    """What one run asks for. The default is to catch up."""

    keys: Sequence[str] | None = None  # read these windows, even if they have been read
    urn_pattern: AllowDeny | None = None  # for this run only: removes nothing, moves no watermark
    hint: Json | None = None
    patient: bool = False  # retry what was set aside only once its back-off has passed
    staged_by: str | None = None  # the run whose workers have read windows ahead


def extract(pipeline: Pipeline, stream: Stream, choices: ReadChoices | None = None) -> StepResult:
    pipeline.progress("Waiting for another run of this recipe", 0, None)
    with recorded(pipeline, stream.name) as result, pipeline.lock("extraction"):
        pipeline.progress(f"Reading {stream.name}", 0, None)
        _Extraction(pipeline, stream, choices or ReadChoices(), result).run()
    return result


def windows_to_read(
    pipeline: Pipeline, stream: Stream, choices: ReadChoices, context: ReadContext
) -> list[Window]:
    """Plan the stream, and choose among its windows. Hold the extraction lock."""
    reads_everything = pipeline.recipe.source.config.stateful_ingestion.reads_everything
    known = load_windows(pipeline, stream)
    finished = {window.key for window in known if not window.due}
    asked = set(choices.keys or ())
    # Asking for the newest window means "up to now", through any that planning adds.
    catches_up = choices.keys is None or not known or known[-1].key in asked

    windows = []
    for window in plan_windows(pipeline, stream, context):
        if not (catches_up or window.key in asked):
            continue
        if reads_everything or (window.key in asked and window.key in finished):
            windows.append(replace(window, position=None, due=True))
        elif window.due:
            windows.append(window)
    return windows


class _Extraction:
    def __init__(
        self, pipeline: Pipeline, stream: Stream, choices: ReadChoices, result: StepResult
    ) -> None:
        self._pipeline = pipeline
        self._state = pipeline.state
        self._stream = stream
        self._choices = choices
        self._result = result
        self._log, self._context = open_for_reading(pipeline, result.report)
        self._appender = Appender(self._log)
        self._stamp = Stamper(pipeline.recipe)
        self._transformation = Transformation(pipeline, self._context)
        self._sightings = Sightings()
        self._unreadable: list[SetAside] = []
        self._failed_again: set[str] = set()
        self._is_snapshot = isinstance(stream, SnapshotStream)

        stateful = pipeline.recipe.source.config.stateful_ingestion
        self._reads_everything = stateful.reads_everything
        self._keeps_progress = not (stateful.ignore_new_state or choices.urn_pattern)
        self._relogging = stream.name in pipeline.record().relogging_streams
        self._keeps_repeats = self._relogging or self._reads_everything
        self._context.hint = choices.hint
        if self._reads_everything:
            self._context.memory.clear()
        result.first_row = self._log.end_row

    def run(self) -> None:
        windows = windows_to_read(self._pipeline, self._stream, self._choices, self._context)
        with (
            claim(self._pipeline, self._choices.staged_by, self._context) as staging,
            self._appender,
        ):
            if self._is_snapshot and windows:
                self._read_snapshot(windows[-1])
            elif not self._is_snapshot:
                self._read_windows(windows, staging)
                self._complete_entities(windows)
        self._result.windows = [window.key for window in windows]
        if self._relogging and not any(w.due for w in load_windows(self._pipeline, self._stream)):
            others = set(self._pipeline.record().relogging_streams) - {self._stream.name}
            self._state.update(tables.recipes, relogging_streams=sorted(others))

    def _read_windows(self, windows: Sequence[Window], staging: Staging | None) -> None:
        set_aside = self._state.set_aside(self._stream.name)
        if not staging:
            self._retry_unreadable(set_aside)
        for window in windows:
            if staging:
                self._read_window(window, staging.read(self._stream, window))
            else:
                self._read_window(window, self._stream.read(window, self._context))
        if staging:  # what a retry reads is newer than what was staged
            self._retry_unreadable(set_aside)

    def _read_window(self, window: Window, reading: Reading) -> None:
        position = self._consume(
            self._transformation.rewrite(reading),
            on_commit=partial(self._save_position, window),
        )
        self._finish(window, position or window.position, tried=[])

    def _read_snapshot(self, window: Window) -> None:
        result = self._result
        reading = self._transformation.watch(self._stream.read(window, self._context))
        position = self._consume(self._transformation.rewrite(reading))
        unread, is_whole = self._sightings.unread_urns, not result.report.failures
        self._consume_own(self._transformation.complete_snapshot(unread, is_whole=is_whole))
        if not (result.report.failures or self._choices.urn_pattern):
            self._commit()
            proposals = consequences(
                self._pipeline, self._log, result.first_row, self._sightings, result.report
            )
            self._keeps_repeats = False
            self._consume_own(chunks(proposals))
        self._finish(window, position, tried=self._state.set_aside(self._stream.name))

    def _complete_entities(self, windows_read: Sequence[Window]) -> None:
        """Only when no window is left to read is an entity known to lack an aspect."""
        if not self._transformation.is_needed or self._choices.urn_pattern:
            return
        due = {w.key for w in load_windows(self._pipeline, self._stream) if w.due}
        holds_values = self._stream.name == next(iter(self._pipeline.streams))
        if holds_values and due <= {window.key for window in windows_read}:
            self._consume_own(self._transformation.complete_windows())
            self._commit(also=self._save_memory)

    def _retry_unreadable(self, set_aside: Sequence[SetAside]) -> None:
        due = [record for record in set_aside if record.is_due(patient=self._choices.patient)]
        if due and not self._choices.urn_pattern:
            records = [Unreadable(r.locator, r.reason, r.urn, r.aspect) for r in due]
            self._consume(self._transformation.rewrite(self._stream.reread(records, self._context)))
            self._commit(tried=due)

    def _consume(
        self, reading: Reading, on_commit: Callable[[Json | None], None] = lambda _: None
    ) -> Json | None:
        """Append everything, committing now and then. Returns the last position."""
        position = None
        commit_at = time.monotonic() + COMMIT_EVERY_SECONDS
        for item in reading:
            if isinstance(item, Unread):
                self._sightings.unread_urns.update(item.urns)
            elif isinstance(item, Unreadable):
                self._set_aside(item)
            else:
                self._append(item)
                position = item.position or position
                if self._appender.is_full or time.monotonic() > commit_at:
                    self._commit(also=partial(on_commit, position))
                    commit_at = time.monotonic() + COMMIT_EVERY_SECONDS
        return position

    def _consume_own(self, reading: Reading) -> None:
        """Append rows that did not come from the source."""
        rows_read = self._result.rows_read
        self._consume(reading)
        self._result.rows_read = rows_read

    def _append(self, chunk: Chunk) -> None:
        batch, result = chunk.batch, self._result
        if pattern := self._choices.urn_pattern:
            allowed = [pattern.allows(urn) for urn in batch["urn"].to_pylist()]
            batch = batch.filter(pa.array(allowed, pa.bool_()))
        if len(batch):
            appended = self._appender.append(self._stamp(batch), keep_repeats=self._keeps_repeats)
            if self._is_snapshot:
                self._sightings.confirm(appended.confirmed_rows)
            result.rows_read += len(batch)
            result.tally(appended.logged)
            self._pipeline.progress(f"Reading {self._stream.name}", result.rows_read, None)

    def _set_aside(self, item: Unreadable) -> None:
        self._sightings.unread_urns.add(item.urn)
        self._failed_again.add(item.locator)
        reason = self._pipeline.recipe.scrub(item.reason)
        self._unreadable.append(
            SetAside(self._stream.name, item.locator, item.urn, item.aspect, reason)
        )

    def _finish(self, window: Window, position: Json | None, tried: Sequence[SetAside]) -> None:
        def save() -> None:
            if self._keeps_progress:
                # Its next plan could be a day away, and the runs until then would all look clean.
                due = self._stream.only_corrects and bool(self._result.report.failures)
                finished = replace(window, position=position, reached=position, due=due)
                save_window(self._pipeline, self._stream, finished)
            self._save_memory()

        self._commit(tried, also=save)

    def _save_memory(self) -> None:
        if self._keeps_progress:
            self._state.update(tables.recipes, memory=self._context.memory)

    def _save_position(self, window: Window, position: Json | None) -> None:
        if self._keeps_progress and position:
            save_window(self._pipeline, self._stream, replace(window, position=position))

    def _commit(
        self, tried: Sequence[SetAside] = (), also: Callable[[], None] = lambda: None
    ) -> None:
        def save() -> None:
            retired = {record.locator for record in tried} - self._failed_again
            self._state.settle(self._stream.name, retired, self._unreadable)
            also()

        self._appender.commit(save)
        self._unreadable = []
