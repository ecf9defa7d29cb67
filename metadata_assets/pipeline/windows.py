"""Which windows of a stream exist, and which have yet to be read."""

from collections.abc import Sequence
from dataclasses import replace

from metadata_assets.common.report import Report
from metadata_assets.pipeline.neighbours import note_origin
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.sources.base import ReadContext, SnapshotStream, Stream, Window
from metadata_assets.store import tables, upkeep
from metadata_assets.store.log import Log
from metadata_assets.store.records import Segment

SNAPSHOT_DAYS_KEPT = 90


def load_windows(pipeline: Pipeline, stream: Stream) -> list[Window]:
    rows = pipeline.state.select(tables.windows, tables.windows.c.stream == stream.name)
    return [
        Window(row["key"], row["bounds"], row["position"], row["due"], row["reached"])
        for row in sorted(rows, key=lambda row: row["number"])
    ]


def save_window(pipeline: Pipeline, stream: Stream, window: Window) -> None:
    state, table = pipeline.state, tables.windows
    of_stream = table.c.stream == stream.name
    with state.transaction():
        if not state.update(table, of_stream, table.c.key == window.key, **vars(window)):
            last = max((row["number"] for row in state.select(table, of_stream)), default=0)
            state.insert(table, [{"stream": stream.name, "number": last + 1, **vars(window)}])


def open_for_reading(pipeline: Pipeline, report: Report) -> tuple[Log, ReadContext]:
    """Bring the state in line with the recipe and the files. Hold the extraction lock."""
    recipe, record, log = pipeline.recipe, pipeline.record(), pipeline.log()
    note_origin(pipeline.store, recipe)
    if lost := upkeep.tidy(log):
        for segment in lost:
            message = "A log segment was corrupt, missing or cut short, so the source is read again"
            report.warn(message, log.folder.location(segment.file))
        replace_lost_segments(pipeline, log, lost)
        log = pipeline.log()
    if record.selection != recipe.selection():
        history = recipe.source.keeps_history
        with pipeline.state.transaction():
            # History can only arrive in order if the current values are sent again after it.
            _start_over(pipeline, relog=history and not record.keeps_history)
            pipeline.state.update(
                tables.recipes, selection=recipe.selection(), keeps_history=history
            )
    if record.destination != recipe.destination:
        pipeline.state.update(tables.recipes, destination=recipe.destination)
    return log, pipeline.read_context(log, report)


def plan_windows(pipeline: Pipeline, stream: Stream, context: ReadContext) -> list[Window]:
    """Ask the stream what is due, and return all of its windows. Hold the extraction lock."""
    planned = stream.plan(load_windows(pipeline, stream), context)
    with pipeline.state.transaction():
        if planned and isinstance(stream, SnapshotStream):
            _retire_past_days(pipeline, stream)
        for window in planned:
            save_window(pipeline, stream, replace(window, due=True))
    return load_windows(pipeline, stream)


def replace_lost_segments(pipeline: Pipeline, log: Log, lost: Sequence[Segment]) -> None:
    # The destination may hold a value that only a lost segment knew, so repeats are sent too.
    _start_over(pipeline, relog=True)
    upkeep.give_up(log, lost)
    pipeline.store.drop_key_index(pipeline.record().folder)


def _start_over(pipeline: Pipeline, *, relog: bool) -> None:
    state = pipeline.state
    with state.transaction():
        state.update(tables.recipes, memory={})
        if relog:
            names = [name for name, stream in pipeline.streams.items() if not stream.only_corrects]
            state.update(tables.recipes, relogging_streams=names)
        for name, stream in pipeline.streams.items():
            if not isinstance(stream, SnapshotStream):
                of_stream = tables.windows.c.stream == name
                state.update(tables.windows, of_stream, position=None, due=True)


def _retire_past_days(pipeline: Pipeline, stream: Stream) -> None:
    """Any one read of a snapshot covers them all."""
    pipeline.state.update(tables.windows, tables.windows.c.stream == stream.name, due=False)
    oldest = load_windows(pipeline, stream)[:-SNAPSHOT_DAYS_KEPT]
    pipeline.state.delete(tables.windows, ({"stream": stream.name, "key": w.key} for w in oldest))
