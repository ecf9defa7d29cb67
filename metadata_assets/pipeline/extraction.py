"""From a stream to the log."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa

from metadata_assets.common.options import AllowDeny
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.pipeline.removal import Sightings, consequences
from metadata_assets.pipeline.stamping import Stamper
from metadata_assets.pipeline.steps import StepResult, recorded
from metadata_assets.pipeline.windows import (
    load_windows,
    open_for_reading,
    plan_windows,
    save_window,
)
from metadata_assets.sources.base import (
    Chunk,
    Json,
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


def extract(pipeline: Pipeline, stream: Stream, choices: ReadChoices | None = None) -> StepResult:
    pipeline.progress("Waiting for another run of this recipe", 0, None)
    with recorded(pipeline, stream.name) as result, pipeline.lock("extraction"):
        pipeline.progress(f"Reading {stream.name}", 0, None)
        _Extraction(pipeline, stream, choices or ReadChoices(), result).run()
    return result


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
        windows = self._windows_to_read()
        with self._appender:
            if self._is_snapshot and windows:
                self._read_snapshot(windows[-1])
            elif not self._is_snapshot:
                self._retry_unreadable()
                for window in windows:
                    self._read_window(window)
        self._result.windows = [window.key for window in windows]
        if self._relogging and not any(w.due for w in load_windows(self._pipeline, self._stream)):
            others = set(self._pipeline.record().relogging_streams) - {self._stream.name}
            self._state.update(tables.recipes, relogging_streams=sorted(others))

    def _windows_to_read(self) -> list[Window]:
        known = load_windows(self._pipeline, self._stream)
        finished = {window.key for window in known if not window.due}
        asked = set(self._choices.keys or ())
        # Asking for the newest window means "up to now", through any that planning adds.
        catches_up = self._choices.keys is None or not known or known[-1].key in asked

        windows = []
        for window in plan_windows(self._pipeline, self._stream, self._context):
            if not (catches_up or window.key in asked):
                continue
            if self._reads_everything or (window.key in asked and window.key in finished):
                windows.append(replace(window, position=None, due=True))
            elif window.due:
                windows.append(window)
        return windows

    def _read_window(self, window: Window) -> None:
        position = self._consume(
            self._stream.read(window, self._context),
            on_commit=partial(self._save_position, window),
        )
        self._finish(window, position or window.position, tried=[])

    def _read_snapshot(self, window: Window) -> None:
        result = self._result
        position = self._consume(self._stream.read(window, self._context))
        if not (result.report.failures or self._choices.urn_pattern):
            self._commit()
            proposals = consequences(
                self._pipeline, self._log, result.first_row, self._sightings, result.report
            )
            self._keeps_repeats = False
            rows_read = result.rows_read
            self._consume(chunks(proposals))
            result.rows_read = rows_read
        self._finish(window, position, tried=self._state.set_aside(self._stream.name))

    def _retry_unreadable(self) -> None:
        set_aside = self._state.set_aside(self._stream.name)
        due = [record for record in set_aside if record.is_due(patient=self._choices.patient)]
        if due and not self._choices.urn_pattern:
            records = [Unreadable(r.locator, r.reason, r.urn, r.aspect) for r in due]
            self._consume(self._stream.reread(records, self._context))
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
                finished = replace(window, position=position, reached=position, due=False)
                save_window(self._pipeline, self._stream, finished)
                self._state.update(tables.recipes, memory=self._context.memory)

        self._commit(tried, also=save)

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
