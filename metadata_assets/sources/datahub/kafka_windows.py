"""Cutting a topic into windows, each a range of offsets in every Kafka partition."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import msgspec

from metadata_assets.common.kafka import Offsets, TopicState
from metadata_assets.sources.base import Json, Window

SMALLEST_WINDOW = 100_000  # offsets
# A window holds this share of all offsets so far, so their number grows as a logarithm.
WINDOWS_AT_FIRST = 10
PARTITIONS_IN_KEY = 4
# Beside the offsets in a position: the soft-deleted entities whose events the window left out.
LEFT_OUT = "left out"


class Span(msgspec.Struct, frozen=True):
    """A window's bounds."""

    topic: str
    topic_id: str
    generation: int  # counts the topics that the recipe has read, recreated ones included
    start: Offsets
    end: Offsets
    gone: bool = False  # the topic was recreated, or the recipe now names another
    overtaken: bool = False  # a later window was read before this one

    @property
    def size(self) -> int:
        return count(self.start, self.end)

    @property
    def key(self) -> str:
        starts = [str(offset) for _, offset in sorted(self.start.items())]
        if len(starts) > PARTITIONS_IN_KEY:
            starts = [f"{sum(self.start.values())} over {len(starts)} partitions"]
        of_topic = f" of topic {self.generation}" if self.generation > 1 else ""
        return f"from offset {'+'.join(starts)}{of_topic}"

    def is_of(self, state: TopicState) -> bool:
        """Whether our offsets still mean the same messages."""
        went_back = any(state.end.get(partition, -1) < end for partition, end in self.end.items())
        has_new_id = self.topic_id and state.id and self.topic_id != state.id
        return self.topic == state.name and not (has_new_id or went_back)


class Gap(NamedTuple):
    partition: int
    start: int
    end: int


def span_of(window: Window) -> Span:
    return msgspec.convert(window.bounds, Span, str_keys=True)


def to_json(value: Span | Offsets) -> Json:
    converted: Json = msgspec.to_builtins(value, str_keys=True)
    return converted


def to_position(offsets: Offsets, left_out: Set[str]) -> Json:
    return to_json(offsets) | ({LEFT_OUT: sorted(left_out)} if left_out else {})


def left_out_of(window: Window) -> list[str]:
    return list((window.position or {}).get(LEFT_OUT, ()))


def count(start: Offsets, end: Offsets) -> int:
    return sum(max(offset - start.get(partition, 0), 0) for partition, offset in end.items())


def furthest(*positions: Offsets | Json | None) -> Offsets:
    merged: Offsets = {}
    for position in filter(None, positions):
        for partition, offset in position.items():
            if partition != LEFT_OUT:
                merged[int(partition)] = max(offset, merged.get(int(partition), 0))
    return merged


def first_unread(window: Window) -> Offsets:
    """The offsets from which the window has never been read, under any filters."""
    return furthest(span_of(window).start, window.position, window.reached)


def gaps(unread: Offsets, end: Offsets, first_kept: Offsets) -> Iterator[Gap]:
    for partition, start in sorted(unread.items()):
        if start < (stop := min(first_kept[partition], end[partition])):
            yield Gap(partition, start, stop)


def plan(windows: Sequence[Window], state: TopicState) -> list[Window]:
    """The windows to change or add so that together they reach the topic's end."""
    if not windows:
        return _cut(Span(state.name, state.id, 1, state.first, state.end), state, 0)
    last = span_of(windows[-1])
    zeros = dict.fromkeys(state.end, 0)
    if not last.is_of(state):
        # Whatever a recreated topic has lost since its offset 0 is a gap.
        start = zeros if last.topic == state.name else state.first
        fresh = Span(state.name, state.id, last.generation + 1, start, state.end)
        ended = [_amended(window, gone=True) for window in windows if not span_of(window).gone]
        return [*ended, *_cut(fresh, state, 0)]

    planned = _overtaken(windows)
    if count(last.end, state.end):
        earlier = sum(span.size for span in map(span_of, windows[:-1]) if not span.gone)
        grown = msgspec.structs.replace(last, start=zeros | last.start, end=state.end)
        reopened, *added = _cut(grown, state, earlier, at_least=last.end)
        if count(last.end, span_of(reopened).end):
            planned.append(replace(windows[-1], bounds=reopened.bounds))
        planned += added
    return planned


def _cut(
    span: Span, state: TopicState, earlier: int, at_least: Offsets | None = None
) -> list[Window]:
    """Split into full windows and an open one. The first reaches `at_least`."""
    target = max(SMALLEST_WINDOW, (earlier + span.size) // WINDOWS_AT_FIRST)
    base = furthest(span.start, at_least)
    room = max(target - count(span.start, base), 0)
    # What retention has removed takes up no room.
    base = {p: min(max(base[p], state.first[p]), end) for p, end in span.end.items()}
    total = count(base, span.end)
    cuts = [
        {p: base[p] + (end - base[p]) * taken // total for p, end in span.end.items()}
        for taken in range(room, total, target)
    ]
    spans = [
        msgspec.structs.replace(span, start=start, end=end)
        for start, end in pairwise([span.start, *cuts, span.end])
    ]
    return [Window(piece.key, to_json(piece)) for piece in spans]


def _overtaken(windows: Sequence[Window]) -> list[Window]:
    latest_read = max((i for i, window in enumerate(windows) if window.position), default=0)
    return [_amended(window, overtaken=True) for window in windows[:latest_read] if window.due]


def _amended(window: Window, **changes: bool) -> Window:
    return replace(window, bounds=window.bounds | changes)
