"""Deciding whether a recipe needs a run, and over which windows."""

import time
from dataclasses import dataclass, field

from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.pipeline.status import delivery
from metadata_assets.pipeline.steps import StepResult, guarded
from metadata_assets.pipeline.windows import load_windows, open_for_reading, plan_windows
from metadata_assets.sources.base import Json, Poll, Stream, Window
from metadata_assets.store import tables

POLL_PREFIX = "poll of "
_TURN = "whose turn"  # a key among the streams' cursors


@dataclass(frozen=True)
class Plan:
    result: StepResult
    keys: list[str] = field(default_factory=list)
    due_keys: list[str] = field(default_factory=list)
    has_retries: bool = False

    @property
    def needs_run(self) -> bool:
        return bool(self.due_keys or (self.keys and self.has_retries))


@dataclass(frozen=True)
class Need:
    """Why a sensor should launch a run or, if there is nothing to do, why not."""

    reason: str
    stream: Stream | None = None
    publishing: bool = False
    hint: Json | None = None


def plan(pipeline: Pipeline, stream: Stream) -> Plan:
    windows: list[Window] = []
    has_retries = False
    with guarded(pipeline, stream.name) as result, pipeline.lock("extraction"):
        _, context = open_for_reading(pipeline, result.report)
        windows = plan_windows(pipeline, stream, context)
        _forget_stale_failures(pipeline, stream)
        outcome = pipeline.state.outcomes().get(stream.name)
        has_retries = bool(outcome and outcome.failures_in_a_row) or any(
            record.is_due(patient=False) for record in pipeline.state.set_aside(stream.name)
        )
    everything = pipeline.recipe.source.config.stateful_ingestion.reads_everything
    due_keys = [window.key for window in windows if window.due or everything]
    return Plan(result, [window.key for window in windows], due_keys, has_retries)


def _forget_stale_failures(pipeline: Pipeline, planned: Stream) -> None:
    """Those of polling a stream that has now answered, and of streams that the recipe dropped."""
    state = pipeline.state
    polls = {POLL_PREFIX + name for name in pipeline.streams if name != planned.name}
    standing = {*polls, *pipeline.streams, *state.cursors(), pipeline.recipe.destination}
    stale = [o for o in state.outcomes().values() if o.failures_in_a_row and o.step not in standing]
    state.delete(tables.outcomes, map(vars, stale))


def has_published(pipeline: Pipeline) -> bool:
    """Whether someone has already chosen to write to this recipe's destination."""
    return pipeline.recipe.destination in pipeline.state.cursors()


def find_need(pipeline: Pipeline, cursors: dict[str, Json]) -> Need:
    """Poll the source. `cursors` holds what each stream keeps from one tick to the next."""
    if pipeline.recipe.source.config.stateful_ingestion.ignore_new_state:
        return Need("The recipe sets ignore_new_state, so a sensor cannot tell what is new.")
    published = pipeline.state.outcomes().get(pipeline.recipe.destination or "")
    if published and published.failures_in_a_row and published.retry_at > time.time():
        return Need(f"Waiting to retry publishing: {published.summary}")

    # Ticks that find work take turns, or a table that is never quiet would starve the rest.
    turns = [*pipeline.streams.values(), None]
    first = cursors.pop(_TURN, {}).get("next", 0)
    quiet = []
    for turn in range(first, first + len(turns)):
        if stream := turns[turn % len(turns)]:
            need = _need_of(pipeline, stream, cursors.setdefault(stream.name, {}))
        elif _has_backlog(pipeline):
            need = Need("The log holds rows that the destination lacks.", publishing=True)
        else:
            continue
        if need.stream or need.publishing:
            cursors[_TURN] = {"next": (turn + 1) % len(turns)}
            return need
        quiet.append(need.reason)
    return Need(" ".join(quiet))


def _need_of(pipeline: Pipeline, stream: Stream, cursor: Json) -> Need:
    outcome = pipeline.state.outcomes().get(stream.name)
    waiting = ""
    if outcome and outcome.failures_in_a_row:
        if outcome.retry_at <= time.time():
            return Need(f"Retrying after: {outcome.summary}", stream)
        waiting = f"Waiting to retry {stream.name}: {outcome.summary}"
    if unfinished := _unfinished_business(pipeline, stream):
        return Need(waiting) if waiting else Need(unfinished, stream)
    answer = poll(pipeline, stream, cursor)
    if answer.changed:
        return Need(answer.summary, stream, hint=answer.hint)
    return Need(f"{waiting} {answer.summary}".strip())


def poll(pipeline: Pipeline, stream: Stream, cursor: Json) -> Poll:
    """Ask the source what is new, and keep the answer for `status`."""
    answer = Poll(False, "")
    with guarded(pipeline, stream.name) as result:
        context = pipeline.read_context(pipeline.log(), result.report)
        answer = stream.poll(load_windows(pipeline, stream), context, cursor)
    summary = result.error or pipeline.recipe.scrub(answer.summary)
    pipeline.state.save_outcome(POLL_PREFIX + stream.name, summary, int(bool(result.error)))
    return Poll(answer.changed, summary, answer.hint)


def _unfinished_business(pipeline: Pipeline, stream: Stream) -> str | None:
    record = pipeline.record()
    if record.selection != pipeline.recipe.selection():
        return "The recipe has changed."
    if any(window.due for window in load_windows(pipeline, stream)):
        return "Some windows have not been read."
    if any(r.is_due(patient=True) for r in pipeline.state.set_aside(stream.name)):
        return "Retrying records that could not be read."
    return None


def _has_backlog(pipeline: Pipeline) -> bool:
    sink, destination = pipeline.recipe.sink, pipeline.recipe.destination
    if sink is None:
        return False
    refused = any(record.is_due(patient=True) for record in pipeline.state.set_aside(destination))
    cursor = pipeline.state.cursors().get(destination or "")
    has_new_filters = cursor is not None and cursor.selection != pipeline.recipe.selection()
    is_behind = has_new_filters or delivery(pipeline).unpublished_rows > 0
    return refused or is_behind or sink.needs_refresh()
