"""Applying a recipe's transformers: to the values read, then to the entities that lack one.

What transformers add to a value from the source is redone whenever that value is read. A value
that they made from nothing is told apart by its mark, and is the only kind that they redo here.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Set

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from metadata_assets.common.groups import groups
from metadata_assets.model import half_pairs
from metadata_assets.model.batch import (
    BATCH_ROWS,
    PATCH,
    Proposal,
    is_among,
    is_event,
    make_batch,
    to_batches,
)
from metadata_assets.model.urns import PREFIX
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.recipes.transformers.chain import EMPTY_VALUES, ENTITY_TYPES
from metadata_assets.sources.base import Chunk, ReadContext, Reading, Unread

# JSON ignores a trailing space but digests do not, so an equal value from the source is no repeat.
MARK = " "
EVER_ADDED = "ever added"  # notes: names of aspects, so that what was added can be taken back
EVER_TAGGED = "ever tagged"  # notes: tags that transformers have used
COMPLETED_UNTIL = "transformed_until"  # memory: entities logged before this row lack nothing

_TAG_KEY = "tagKey"
_TRANSFORMABLE = f"^{PREFIX}({'|'.join(ENTITY_TYPES)}):"


class Transformation:
    """One extraction's worth."""

    def __init__(self, pipeline: Pipeline, context: ReadContext) -> None:
        self._state = pipeline.state
        self._source = pipeline.recipe.source
        self._chain = pipeline.recipe.transformers
        self._context = context
        added = self._chain.aspects & EMPTY_VALUES.keys()
        self._aspects = sorted(added | self._state.notes(EVER_ADDED).keys())
        self._entities: set[str] = set()
        self._given: dict[str, set[str]] = defaultdict(set)  # entities, by name of aspect

    @property
    def is_needed(self) -> bool:
        return bool(self._aspects)

    def rewrite(self, reading: Reading) -> Reading:
        for item in reading:
            if self._chain.aspects and isinstance(item, Chunk):
                yield Chunk(self._rewritten_batch(item.batch), item.position)
            else:
                yield item

    def watch(self, reading: Reading) -> Reading:
        """Pass a snapshot through, noting its entities and which of our aspects they have."""
        for item in reading:
            if self._aspects and isinstance(item, Chunk):
                self._note(item.batch)
            yield item

    def complete_snapshot(self, unread: Set[str], *, is_whole: bool) -> Reading:
        """The aspects that the watched snapshot lacked."""
        if self._aspects:
            # A mirror leaves standing what has gone from its source.
            drops_the_rest = is_whole and not self._source.mirrors
            yield from self._complete(self._entities - unread, drops_the_rest=drops_the_rest)
            # Tags are shared, so none becomes stale because a transformer stops using it.
            yield Unread(list(self._state.notes(EVER_TAGGED)))

    def complete_windows(self) -> Reading:
        """The aspects that newly logged entities lack. Read and commit every window first."""
        log, memory = self._context.log, self._context.memory
        for record in self._state.set_aside():
            self._given[record.aspect].add(record.urn)
        start = memory.get(COMPLETED_UNTIL, 0)
        for batch in log.scan(start, where=self._stands_for_entity, columns=["urn"]):
            self._entities.update(pc.unique(batch["urn"]).to_pylist())
        memory[COMPLETED_UNTIL] = log.end_row
        yield from self._complete(self._entities, drops_the_rest=False)

    def _rewritten_batch(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        concerned = pc.and_not(
            is_among(batch["aspect"], self._chain.aspects),
            is_among(batch["change_type"], [PATCH, "DELETE"]),
        )
        rows = batch.filter(concerned)
        urns, aspects, changes, values = (column.to_pylist() for column in rows.columns[:4])
        new = make_batch(urns, aspects, list(map(self._rewritten, urns, aspects, values)), changes)
        for name in ("value", "digest"):
            column = pc.replace_with_mask(batch[name], concerned, new[name])
            batch = batch.set_column(batch.schema.get_field_index(name), name, column)
        return batch

    def _rewritten(self, urn: str, aspect: str, value: str) -> str:
        try:
            changed = self._chain.apply(urn, aspect, half_pairs.hide(value.encode()).decode())
            return half_pairs.show(changed.encode()).decode()
        except ValueError:
            self._context.report.warn("Malformed, so not transformed", f"{aspect} of {urn}")
            return value

    def _stands_for_entity(self, batch: pa.RecordBatch) -> pa.BooleanArray:
        """Only a mirror answers for an entity to which it gave no status."""
        if self._source.mirrors:
            vouches = pc.and_not(pc.not_equal(batch["change_type"], "DELETE"), is_event(batch))
        else:
            vouches = pc.equal(batch["aspect"], "status")
        return pc.and_(vouches, pc.match_substring_regex(batch["urn"], _TRANSFORMABLE))

    def _note(self, batch: pa.RecordBatch) -> None:
        self._entities.update(batch["urn"].filter(self._stands_for_entity(batch)).to_pylist())
        rows = batch.filter(is_among(batch["aspect"], [*self._aspects, _TAG_KEY]))
        for urn, aspect, change in zip(*(c.to_pylist() for c in rows.columns[:3]), strict=True):
            if change == PATCH and aspect in self._chain.aspects and urn not in self._given[aspect]:
                self._context.report.warn("Only patched, so not transformed", f"{aspect} of {urn}")
            self._given[aspect].add(urn)

    def _complete(self, entities: Set[str], *, drops_the_rest: bool) -> Reading:
        self._state.save_notes(EVER_ADDED, dict.fromkeys(self._aspects, ""))
        tags = self._chain.tags_for(entities)
        self._state.save_notes(EVER_TAGGED, dict.fromkeys(tags, ""))
        for aspect in self._aspects:
            lacking = sorted(entities - self._given[aspect])
            for urns in groups(lacking, BATCH_ROWS):
                yield from self._selected(self._additions(urns, aspect, drops_the_rest))
        yield from self._selected(self._tag_keys(tags - self._given[_TAG_KEY]))

    def _additions(self, urns: list[str], aspect: str, drops_the_rest: bool) -> Iterator[Proposal]:
        logged, empty = self._context.log.latest((u, aspect) for u in urns), EMPTY_VALUES[aspect]
        for urn in urns:
            held = logged.get((urn, aspect))
            value = self._chain.apply(urn, aspect, empty)
            is_ours = held is not None and held.endswith(MARK)
            if is_ours or (value != empty and (held is None or drops_the_rest)):
                yield Proposal(urn, aspect, value + MARK)

    def _tag_keys(self, tags: Collection[str]) -> Iterator[Proposal]:
        """DataHub lists and searches only the tags that exist as entities."""
        for tag in sorted(tags):
            key = {"name": tag.removeprefix(f"{PREFIX}tag:")}
            yield Proposal(tag, _TAG_KEY, msgspec.json.encode(key).decode())

    def _selected(self, proposals: Iterable[Proposal]) -> Reading:
        """An aspect that the recipe leaves out may well exist at the source."""
        for batch in to_batches(proposals):
            selected = self._source.selects(batch)
            if selected is not None and selected.false_count:
                aspect = batch["aspect"][0].as_py()
                self._context.report.warn("Left out by the recipe's filters, so not added", aspect)
                batch = batch.filter(selected)
            yield Chunk(batch)
