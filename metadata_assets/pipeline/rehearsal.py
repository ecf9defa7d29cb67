"""A dry run: the real extraction, into a copy of the state that is then thrown away."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from metadata_assets.pipeline.backlog import LogBacklog, open_cursor, superseded_rows
from metadata_assets.pipeline.extraction import ReadChoices, extract
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.pipeline.publishing import LOCAL_CATALOG
from metadata_assets.pipeline.steps import StepResult, guarded


@dataclass(frozen=True)
class Rehearsal:
    pipeline: Pipeline  # on the scratch store, which holds what a real run would have logged
    readings: list[StepResult]
    would_send: StepResult


@contextmanager
def rehearse(
    pipeline: Pipeline,
    choices: ReadChoices | None = None,
    *,
    resend: bool = False,
    source_moved: bool = False,
) -> Iterator[Rehearsal]:
    # The lock keeps compaction away from the real segments, which the copy reads.
    with pipeline.lock("extraction"), pipeline.store.scratch(inherit=True) as store:
        scratch = replace(pipeline, store=store)
        if source_moved:
            scratch.accept_moved_source()
        scratch.record()  # refuses a name that another source has taken
        readings = [extract(scratch, stream, choices) for stream in scratch.streams.values()]
        with guarded(scratch, scratch.recipe.destination or LOCAL_CATALOG) as would_send:
            if scratch.recipe.destination:
                _tally_backlog(scratch, would_send, resend=resend)
        yield Rehearsal(scratch, readings, would_send)


def _tally_backlog(pipeline: Pipeline, result: StepResult, *, resend: bool) -> None:
    log = pipeline.log()
    cursor = open_cursor(pipeline, result.step, log, resend=resend)
    set_aside = pipeline.state.set_aside(result.step)
    waiting = {int(record.locator) for record in set_aside if record.is_due(patient=False)}
    retries = sorted(waiting - superseded_rows(log, waiting))
    while retries or cursor.next_row < log.end_row:
        backlog = LogBacklog(pipeline, log, cursor, set_aside, retries)
        for batch in backlog.batches():
            result.tally(batch)
        cursor, retries = replace(cursor, next_row=backlog.end_row), []
