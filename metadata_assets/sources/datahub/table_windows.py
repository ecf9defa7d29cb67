"""Cutting the table into windows of `createdon`, sized by their rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec
from msgspec.structs import asdict

from metadata_assets.sources.base import Window
from metadata_assets.sources.datahub.database import to_datetime
from metadata_assets.sources.datahub.table import AspectTable, Mark, Span

SMALLEST_WINDOW = 50_000
# A window holds this share of all rows so far, so their number grows as a logarithm.
WINDOWS_AT_FIRST = 10


class Bounds(msgspec.Struct, frozen=True):
    after: int | None
    # For the newest window this is the watermark: the latest `createdon` that is not in the
    # future. Rows beyond it are read up to `stop` by every run, so they cannot hide later writes.
    through: int
    rows: int  # counted when it was planned
    first_watermark: int
    stop: int | None = None  # only the newest window has one


def bounds_of(window: Window) -> Bounds:
    return msgspec.convert(window.bounds, Bounds)


def mark_at(time: int | None) -> Mark | None:
    return None if time is None else Mark(time)


def readable(time: int) -> str:
    moment = to_datetime(time)
    return moment.isoformat(" ", "auto" if moment.microsecond % 1000 else "milliseconds")


def plan(windows: Sequence[Window], table: AspectTable, now: int) -> list[Window]:
    """The newest window, extended or sealed, and any that follow it."""
    stop = table.newest(Span())
    if stop is None:
        return list(windows[-1:])
    watermark = stop if stop <= now else table.newest(Span(through=Mark(now))) or 0
    if windows:
        last, earlier = windows[-1], sum(bounds_of(window).rows for window in windows)
        bounds = bounds_of(last)
    else:
        last, earlier = Window(readable(table.time_of_row(1, Span()) or 0)), 0
        bounds = Bounds(None, watermark, 0, watermark)

    after = bounds.through if windows else None
    watermark = max(watermark, bounds.through)
    pending = table.count(Span(mark_at(after), Mark(watermark)))
    size = max(SMALLEST_WINDOW, (earlier + pending) // WINDOWS_AT_FIRST)
    planned = []
    for through, rows in _cuts(table, after, watermark, pending, size):
        if rows and after is not None and bounds.rows >= size:
            planned.append(_bounded(last, bounds, stop=None))
            last = Window(readable(table.time_of_row(1, Span(Mark(after))) or through))
            bounds = Bounds(after, through, 0, bounds.first_watermark)
        bounds = msgspec.structs.replace(bounds, through=through, rows=bounds.rows + rows)
        after = through
    return [*planned, _bounded(last, bounds, stop=max(stop, watermark))]


def _cuts(
    table: AspectTable, after: int | None, watermark: int, rows: int, size: int
) -> Iterator[tuple[int, int]]:
    """The end and the rows of each piece. Rows that share a `createdon` stay together."""
    while rows > size:
        cut = table.time_of_row(size, Span(mark_at(after), Mark(watermark)))
        if cut is None or cut == watermark:
            break
        taken = table.count(Span(mark_at(after), Mark(cut)))
        yield cut, taken
        after, rows = cut, rows - taken
    yield watermark, max(rows, 0)


def _bounded(window: Window, bounds: Bounds, stop: int | None) -> Window:
    return replace(window, bounds=asdict(bounds) | {"stop": stop})
