"""Sharing an extraction among workers: what comes before the `extract` that commits it."""

from dataclasses import replace

from metadata_assets.common.errors import IngestError
from metadata_assets.pipeline.extraction import ReadChoices, windows_to_read
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.pipeline.staging import Staging, announce, announced_keys
from metadata_assets.pipeline.steps import StepResult, guarded, scrub_report
from metadata_assets.pipeline.windows import load_windows, open_for_reading, save_window
from metadata_assets.sources.base import Chunk, ReadContext, Reading, Stream, Window


def share_out(pipeline: Pipeline, stream: Stream, choices: ReadChoices, run_id: str) -> StepResult:
    """Plan the run. The result's `windows` are those for workers to stage."""
    stateful = pipeline.recipe.source.config.stateful_ingestion
    if stateful.ignore_new_state or choices.urn_pattern:  # such a run may not touch the windows
        return StepResult(stream.name)
    with guarded(pipeline, stream.name) as result, pipeline.lock("extraction"):
        _, context = open_for_reading(pipeline, result.report)
        windows = windows_to_read(pipeline, stream, choices, context)
        for window in windows:
            save_window(pipeline, stream, window)
        announce(pipeline, run_id, [window.key for window in windows])
        if len(windows) > 1:
            result.windows = [window.key for window in windows]
    return result


def stage(pipeline: Pipeline, stream: Stream, run_id: str, number: int) -> StepResult:
    """Read one of the windows that `share_out` chose. It takes no lock and changes no state."""
    with guarded(pipeline, stream.name) as result:
        if keys := announced_keys(pipeline, run_id):
            [window] = (w for w in load_windows(pipeline, stream) if w.key == keys[number])
            context = pipeline.read_context(pipeline.log(), result.report)
            if pipeline.recipe.source.config.stateful_ingestion.reads_everything:
                context.memory.clear()
            reading = _whole_reading(pipeline, stream, window, context, result)
            Staging(pipeline, run_id, context).write(stream, window, reading)
            result.windows = [window.key]
    return result


def committing(pipeline: Pipeline, choices: ReadChoices, run_id: str) -> ReadChoices:
    """The choices with which `extract` takes up the run's staged windows."""
    # Planning may have added windows to those that were asked for.
    keys = choices.keys and (announced_keys(pipeline, run_id) or choices.keys)
    return replace(choices, keys=keys, staged_by=run_id)


def _whole_reading(
    pipeline: Pipeline, stream: Stream, window: Window, context: ReadContext, result: StepResult
) -> Reading:
    for item in stream.read(window, context):
        if isinstance(item, Chunk):
            result.rows_read += len(item.batch)
            pipeline.progress(f"Reading {window.key}", result.rows_read, None)
        yield item
    if context.report.failures:
        raise IngestError("; ".join(context.report.failures))
    scrub_report(context.report, pipeline.recipe.scrub)  # it is about to be written
