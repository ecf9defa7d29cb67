"""What follows from the things that a complete snapshot no longer holds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from metadata_assets.common.report import Report
from metadata_assets.model.aspect_kinds import SHARED_LIST_ASPECTS, can_be_removed
from metadata_assets.model.aspects import Status, is_removal
from metadata_assets.model.batch import Proposal, is_among, is_event
from metadata_assets.model.log_view import LogView
from metadata_assets.pipeline.neighbours import neighbours
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.store.log import Log

RELEASED = "released"  # notes: entities that we would have removed, but another recipe holds
STOPPED = "fail-safe"  # notes: how many entities there were when the threshold stopped a removal
VANISHED = "vanished"  # notes: entities that left the source while removal is off
UNANNOUNCED = "new"  # their note, until the check for breaking changes has seen them


@dataclass
class Sightings:
    """What a snapshot vouched for: one flag a log row, and the entities that it did not read."""

    rows: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, bool))
    unread_urns: set[str] = field(default_factory=set)

    def confirm(self, rows: NDArray[np.int64]) -> None:
        if len(rows) and rows.max() >= len(self.rows):
            self.rows = np.pad(self.rows, (0, 2 * int(rows.max()) + 1 - len(self.rows)))
        self.rows[rows] = True

    def saw(self, batch: pa.RecordBatch) -> pa.BooleanArray:
        rows = np.asarray(batch["row"])
        return pa.array(self.rows.take(rows, mode="clip") & (rows < len(self.rows)))


def consequences(
    pipeline: Pipeline, log: Log, first_row: int, sightings: Sightings, report: Report
) -> Iterator[Proposal]:
    """Soft deletes, revivals and emptied lists. `first_row` is where this snapshot began."""
    if not sightings.rows.any():  # a source that produced nothing is more likely broken than empty
        _explain_empty_read(pipeline, first_row, report)
        return
    unseen = _unseen_aspects(log, sightings)
    present = _urns_among(log, unseen.keys(), sightings)
    is_removed = logged_statuses(log, unseen)
    source = pipeline.recipe.source

    for urn in sorted(present):
        if not source.mirrors:
            yield from _emptied(urn, unseen[urn])
        elif not is_removed.get(urn):
            _report_left_behind(urn, unseen[urn], report)
        elif "status" in unseen[urn]:  # back at the source, with no status to replace the removal
            yield Status(removed=False).of(urn)

    if not source.config.stateful_ingestion.removes_stale:
        kept = {urn for urn in unseen.keys() - present if is_removed.get(urn) is False}
        report.count("entities no longer read, but kept because removal is off", len(kept))
        if not source.mirrors:  # a file of other entities says nothing of the earlier ones
            _note_vanished(pipeline, kept, sightings)
        return
    gone = sorted(urn for urn in unseen.keys() - present if not is_removed.get(urn))
    # Only a mirror answers for entities to which it gave no status.
    annotated = set() if source.mirrors else set(gone) - is_removed.keys()
    owned = [urn for urn in gone if urn not in annotated and can_be_removed(urn)]
    if _within_threshold(pipeline, log, first_row, len(owned), report):
        yield from _removals(pipeline, owned, report)
        for urn in sorted(annotated):
            yield from _emptied(urn, unseen[urn])


def _note_vanished(pipeline: Pipeline, vanished: set[str], sightings: Sightings) -> None:
    known = pipeline.state.notes(VANISHED).keys()
    returned = dict.fromkeys(known - vanished - sightings.unread_urns)
    pipeline.state.save_notes(VANISHED, returned | dict.fromkeys(vanished - known, UNANNOUNCED))


def _report_left_behind(urn: str, aspects: Iterable[str], report: Report) -> None:
    for aspect in aspects:
        if aspect != "status":
            report.warn("Deleted at the source, and left at the destination", f"{aspect} of {urn}")


def _explain_empty_read(pipeline: Pipeline, first_row: int, report: Report) -> None:
    if first_row and pipeline.recipe.source.config.stateful_ingestion.removes_stale:
        report.warn(
            "The source gave nothing at all, which can be a fault, so nothing was removed. "
            "What is really gone goes once the source holds something again"
        )


def _unseen_aspects(log: Log, sightings: Sightings) -> dict[str, list[str]]:
    unseen = defaultdict(list)
    for batch in log.current(
        where=lambda batch: pc.invert(pc.or_(sightings.saw(batch), is_event(batch))),
        columns=["urn", "aspect"],
    ):
        for urn, aspect in zip(*(column.to_pylist() for column in batch.columns), strict=True):
            if urn not in sightings.unread_urns:
                unseen[urn].append(aspect)
    return unseen


def _urns_among(log: LogView, urns: Set[str], sightings: Sightings | None = None) -> set[str]:
    if not urns:
        return set()
    return {
        urn
        for batch in log.current(where=sightings.saw if sightings else None, columns=["urn"])
        for urn in pc.unique(batch["urn"]).to_pylist()
        if urn in urns
    }


def logged_statuses(log: LogView, urns: Iterable[str]) -> dict[str, bool]:
    """Whether each entity is removed, for those that have a status."""
    latest = log.latest((urn, "status") for urn in urns)
    return {urn: is_removal(value) for (urn, _), value in latest.items()}


def _emptied(urn: str, aspects: Iterable[str]) -> Iterator[Proposal]:
    for aspect in aspects:
        if empty := SHARED_LIST_ASPECTS.get(aspect):
            yield Proposal(urn, aspect, empty)


def _within_threshold(
    pipeline: Pipeline, log: Log, first_row: int, gone: int, report: Report
) -> bool:
    source, state = pipeline.recipe.source, pipeline.state
    threshold = source.config.stateful_ingestion.fail_safe_threshold
    before = _count_live_entities(log, first_row, needs_status=not source.mirrors) if gone else 0
    # What the stopped run added must not dilute the share, or its own retry would remove them.
    noted = state.notes(STOPPED).get("entities")
    before = max(min(before, int(noted or before)), gone)
    is_within = gone * 100 <= threshold * before
    if noted or not is_within:
        state.save_notes(STOPPED, {"entities": None if is_within else str(before)})
    if is_within:
        return True
    report.fail(
        f"{gone:,} of {before:,} entities are gone from the source, which is over the fail-safe "
        f"threshold of {threshold:g}%, so none was removed. If they are really gone, run once "
        "with stateful_ingestion.fail_safe_threshold: 100"
    )
    return False


def _count_live_entities(log: Log, before_row: int, *, needs_status: bool) -> int:
    def existed(batch: pa.RecordBatch) -> pa.BooleanArray:
        return pc.less(pc.coalesce(batch["previous_row"], batch["row"]), before_row)

    def had_status(batch: pa.RecordBatch) -> pa.BooleanArray:
        return pc.and_(existed(batch), is_among(batch["aspect"], ["status"]))

    def hashes(batch: pa.RecordBatch) -> NDArray[np.int64]:
        urns = filter(can_be_removed, pc.unique(batch["urn"]).to_pylist())
        return np.fromiter(map(hash, urns), np.int64)

    held = log.current(where=had_status if needs_status else existed, columns=["urn"])
    entities = len(np.unique(np.concatenate([np.zeros(0, np.int64), *map(hashes, held)])))
    statuses = log.current(where=had_status, columns=["value"])
    return entities - sum(sum(map(is_removal, batch["value"].to_pylist())) for batch in statuses)


def _removals(pipeline: Pipeline, urns: list[str], report: Report) -> Iterator[Proposal]:
    spared = _held_by_other_recipes(pipeline, set(urns), report)
    no_longer = dict.fromkeys(pipeline.state.notes(RELEASED))
    pipeline.state.save_notes(RELEASED, no_longer | dict.fromkeys(spared, ""))
    report.count("entities soft-deleted", len(urns) - len(spared))
    return (Status(removed=True).of(urn) for urn in urns if urn not in spared)


def without_outdated_removals(pipeline: Pipeline, batch: pa.RecordBatch) -> pa.RecordBatch:
    """A removal that is sent late, or again, may find that another recipe now owns the entity."""
    if pipeline.recipe.source.mirrors:  # its removals may be the source's own words
        return batch
    statuses = batch.filter(is_among(batch["aspect"], ["status"])).select(["row", "urn", "value"])
    removals = {s["row"]: s["urn"] for s in statuses.to_pylist() if is_removal(s["value"])}
    owned = set()
    for state in neighbours(pipeline.store, pipeline.recipe) if removals else ():
        theirs = logged_statuses(pipeline.store.log(state.recipe), set(removals.values()))
        live = {urn for urn, is_removed in theirs.items() if not is_removed}
        owned |= live - state.notes(RELEASED).keys()
    if not owned:
        return batch
    outdated = pa.array([row for row, urn in removals.items() if urn in owned], pa.int64())
    return batch.filter(pc.invert(pc.is_in(batch["row"], outdated)))


def _held_by_other_recipes(pipeline: Pipeline, urns: set[str], report: Report) -> set[str]:
    held = set()
    for state in neighbours(pipeline.store, pipeline.recipe) if urns else ():
        log = pipeline.store.log(state.recipe)
        theirs = _urns_among(log, urns) - state.notes(RELEASED).keys()
        removed = logged_statuses(log, theirs)
        live = {urn for urn in theirs if not removed.get(urn)}
        report.count(f"entities spared because the recipe '{state.recipe}' holds them", len(live))
        held |= live
    return held
