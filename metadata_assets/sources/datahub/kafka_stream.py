"""The `timeseries` stream: DataHub's change log topic, read by offset range."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from metadata_assets.common.errors import IngestError
from metadata_assets.common.kafka import KafkaConnection, Offsets, Topic, TopicState
from metadata_assets.common.report import Report
from metadata_assets.model.aspects import is_removal
from metadata_assets.model.batch import make_batch
from metadata_assets.model.log_view import LogView
from metadata_assets.model.urns import key_aspect
from metadata_assets.sources.base import (
    Chunk,
    Json,
    Poll,
    ReadContext,
    Reading,
    Stream,
    Unreadable,
    Window,
)
from metadata_assets.sources.datahub import kafka_windows
from metadata_assets.sources.datahub.config import DataHubSourceConfig
from metadata_assets.sources.datahub.kafka_batches import Batcher, SoftDeleted
from metadata_assets.sources.datahub.kafka_changes import ChangeDecoder, UndecodableError
from metadata_assets.sources.datahub.kafka_reader import OffsetsMovedError, read_messages
from metadata_assets.sources.datahub.kafka_windows import (
    Gap,
    Span,
    count,
    first_unread,
    furthest,
    gaps,
    left_out_of,
    span_of,
    to_json,
    to_position,
)

REREAD_STRETCH = 10_000  # offsets; messages set aside within one are fetched together

_MESSAGE_LOCATOR = re.compile(r"partition (\d+), offset (\d+) of (.+)")


class TimeseriesStream(Stream):
    name = "timeseries"
    description = "Profiles, usage, operations and run events from Kafka. One row is one event."

    def __init__(
        self, config: DataHubSourceConfig, connection: KafkaConnection, soft_deleted: SoftDeleted
    ) -> None:
        self._config = config
        self._connection = connection
        self._soft_deleted = soft_deleted
        self._topic = Topic(
            config.kafka_topic_name, connection, connection.consumer_config, "consumer_config"
        )

    @property
    def has_independent_windows(self) -> bool:
        return True

    def check(self, report: Report) -> None:
        for attempt in (self._try_topic, self._try_registry):
            try:
                attempt(report)
            except IngestError as error:
                report.fail(str(error))

    def plan(self, windows: Sequence[Window], context: ReadContext) -> Sequence[Window]:
        state = self._topic.state()
        again = {w.key: w for w in self._owed_to_restored(windows, state, context.log)}
        planned = again | {window.key: window for window in kafka_windows.plan(windows, state)}
        return [replace(w, position=None) if w.key in again else w for w in planned.values()]

    def poll(self, windows: Sequence[Window], context: ReadContext, cursor: Json) -> Poll:
        state = self._topic.state()
        if not windows:
            return Poll(True, f"{state.name} has not been read.")
        if not (last := span_of(windows[-1])).is_of(state):
            return Poll(True, f"{state.name} is not the topic that was read before.")
        if lag := count(last.end, state.end):
            return Poll(True, f"{state.name} is {lag:,} offsets ahead.")
        if self._owed_to_restored(windows, state, context.log):
            return Poll(True, "An entity whose events were left out has been restored.")
        return Poll(False, f"{state.name} has nothing new.")

    def read(self, window: Window, context: ReadContext) -> Reading:
        span, unread = span_of(window), first_unread(window)
        if span.gone:
            yield from _close(window, context.report)
            return
        position = furthest(span.start, window.position)
        batcher = self._batcher(context.report)
        batcher.left_out.update(left_out_of(window))
        moved = False
        while count(position, span.end):
            first = self._first_offsets(span)
            if moved and not count(position, first):
                raise OffsetsMovedError(span.topic)
            for gap in gaps(furthest(unread, position), span.end, first):
                yield _lost(gap, span, "Retention removed them")
            position = {p: min(max(position[p], first[p]), end) for p, end in span.end.items()}
            try:
                yield from self._read_on(span, position, unread, batcher)
                break
            except OffsetsMovedError:  # retention may have overtaken us
                moved = True
        yield Chunk(batcher.take(), to_position(span.end, batcher.left_out))

    def reread(self, records: Sequence[Unreadable], context: ReadContext) -> Reading:
        state = self._topic.state()
        stretches: dict[tuple[int, int], dict[int, Unreadable]] = defaultdict(dict)
        for record in records:
            if place := _place_of(record, state):
                partition, offset = place
                stretches[partition, offset // REREAD_STRETCH][offset] = record
            else:
                yield record  # a gap, or a message that has gone too: only dismissing ends it
        label, batcher = _label(state.name, state.id), self._batcher(context.report)
        for (partition, _), wanted in stretches.items():
            start, end = {partition: min(wanted)}, {partition: max(wanted) + 1}
            for _, offset, message in read_messages(self._topic, start, end):
                if wanted.pop(offset, None):
                    try:
                        batcher.add(message.value(), is_late=True)
                    except UndecodableError as error:
                        yield from self._undecodable(error, partition, offset, label, batcher)
            yield from wanted.values()
            yield Chunk(batcher.take())

    def _owed_to_restored(
        self, windows: Sequence[Window], state: TopicState, log: LogView
    ) -> list[Window]:
        """The windows that left out events of an entity that is no longer soft-deleted."""
        readable = [w for w in windows if not span_of(w).gone and span_of(w).is_of(state)]
        live = _live_in(log, {urn for window in readable for urn in left_out_of(window)})
        # The log may not have heard of a deletion yet, so the source has the last word.
        restored = live - self._soft_deleted(live)
        return [window for window in readable if not restored.isdisjoint(left_out_of(window))]

    def _read_on(self, span: Span, position: Offsets, unread: Offsets, batcher: Batcher) -> Reading:
        """Advances `position` as it goes."""
        label = _label(span.topic, span.topic_id)
        for partition, offset, message in read_messages(self._topic, position, span.end):
            try:
                batcher.add(message.value(), is_late=span.overtaken or offset < unread[partition])
            except UndecodableError as error:
                yield from self._undecodable(error, partition, offset, label, batcher)
            position[partition] = offset + 1
            if batcher.is_full:
                yield Chunk(batcher.take(), to_position(position, batcher.left_out))

    def _first_offsets(self, span: Span) -> Offsets:
        state = self._topic.state(patient=True)
        if not span.is_of(state):
            raise OffsetsMovedError(self._topic.name)
        return state.first

    def _batcher(self, report: Report) -> Batcher:
        name = self._topic.name
        decode = ChangeDecoder(self._connection.registry(name), name)
        return Batcher(self._config, decode, self._soft_deleted, report)

    def _undecodable(
        self, error: UndecodableError, partition: int, offset: int, label: str, batcher: Batcher
    ) -> Reading:
        locator = f"partition {partition}, offset {offset} of {label}"
        if self._config.commit_with_parse_errors:
            batcher.report.warn("Skipped as unreadable (commit_with_parse_errors)", locator)
        else:
            reason = f"The message cannot be decoded: {error}."
            yield Unreadable(locator, reason, error.urn, error.aspect)

    def _try_topic(self, report: Report) -> None:
        state = self._topic.state()
        one_each = {p: min(state.first[p] + 1, end) for p, end in state.end.items()}
        for _ in read_messages(self._topic, state.first, one_each):
            pass  # describing a topic needs less permission than reading it
        size = f"{count(state.first, state.end):,} offsets in {len(state.end)} partitions"
        report.note("Kafka", f"{state.name} at {self._topic.bootstrap} holds {size}")

    def _try_registry(self, report: Report) -> None:
        registry = self._connection.registry(self._topic.name)
        report.note("Schema registry", f"{registry.address} serves schema {registry.latest().id}")


def _live_in(log: LogView, urns: set[str]) -> set[str]:
    statuses = log.latest((urn, "status") for urn in urns)
    keys = log.change_times((urn, key_aspect(urn)) for urn in urns)
    return {urn for urn, _ in (*statuses, *keys) if not is_removal(statuses.get((urn, "status")))}


def _label(topic: str, topic_id: str) -> str:
    return f"{topic} (id {topic_id})" if topic_id else topic


def _place_of(record: Unreadable, state: TopicState) -> tuple[int, int] | None:
    """The partition and offset of a set-aside message, if the topic may still have it."""
    match = _MESSAGE_LOCATOR.fullmatch(record.locator)
    if not match or match[3] != _label(state.name, state.id):
        return None
    partition, offset = int(match[1]), int(match[2])
    is_kept = state.first.get(partition, 0) <= offset < state.end.get(partition, 0)
    return (partition, offset) if is_kept else None


def _close(window: Window, report: Report) -> Reading:
    """Account for a window whose topic has gone."""
    span = span_of(window)
    if window.position:
        report.warn(
            "The topic was recreated or replaced. Anything written to the old one after the last "
            "run was not copied",
            f"window {window.key} of {_label(span.topic, span.topic_id)}",
        )
    for gap in gaps(first_unread(window), span.end, span.end):
        yield _lost(gap, span, "The topic was replaced")
    yield Chunk(make_batch([], [], []), to_json(span.end))


def _lost(gap: Gap, span: Span, cause: str) -> Unreadable:
    offsets = f"offsets {gap.start} to {gap.end - 1}"
    return Unreadable(
        f"partition {gap.partition}, {offsets} of {_label(span.topic, span.topic_id)}",
        f"A gap of {gap.end - gap.start:,} offsets. {cause} before they were read, so their "
        "events cannot be copied. To accept the loss, run: metadata-assets status --dismiss",
    )
