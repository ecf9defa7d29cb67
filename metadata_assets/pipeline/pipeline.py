"""A recipe joined to its stored state: what every step starts from."""

import secrets
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from metadata_assets.common.errors import RecipeError
from metadata_assets.common.report import Report
from metadata_assets.pipeline.neighbours import note_origin, refuse_namesake, refuse_shared_output
from metadata_assets.recipes.recipe import Recipe
from metadata_assets.sources.base import ReadContext, Stream
from metadata_assets.store import tables
from metadata_assets.store.database import BusyError
from metadata_assets.store.log import Log
from metadata_assets.store.records import RecipeRecord
from metadata_assets.store.state import State
from metadata_assets.store.store import Store

# Told what is going on, how many rows are done, and how many there are if that is known.
Progress = Callable[[str, int, int | None], None]
Work = Literal["extraction", "publishing"]


def _no_progress(activity: str, done: int, total: int | None) -> None:
    pass


def _lock(
    store: Store, name: str, work: Work, *, wait: bool = False
) -> AbstractContextManager[None]:
    return store.database.lock(f"{work} of {name}", wait=wait)


def is_busy(store: Store, name: str) -> bool:
    try:
        with _lock(store, name, "publishing"), _lock(store, name, "extraction"):
            return False
    except BusyError:
        return True


@dataclass(frozen=True)
class Pipeline:
    recipe: Recipe
    store: Store
    progress: Progress = _no_progress

    @cached_property
    def state(self) -> State:
        return self.store.state(self.recipe.name)

    @cached_property
    def streams(self) -> dict[str, Stream]:
        return {stream.name: stream for stream in self.recipe.source.streams()}

    def lock(self, work: Work, *, wait: bool = True) -> AbstractContextManager[None]:
        return _lock(self.store, self.recipe.name, work, wait=wait)

    def is_busy(self) -> bool:
        return is_busy(self.store, self.recipe.name)

    def record(self) -> RecipeRecord:
        """The recipe's row, created on first use. Refuses a name or file that another has taken."""
        record = self.state.record() or self._enrol()
        if record.identity != self.recipe.identity:
            if not record.end_row:  # nothing to protect, as after a mistyped address
                self._take_identity()
                return self.record()
            raise RecipeError(
                f"{self.recipe.path}: the name '{self.recipe.name}' already belongs to the source "
                f"{record.identity}, but this recipe reads {self.recipe.identity}. Give it its "
                "own pipeline_name. If it is the same data at a new address, run once with "
                "--source-moved."
            )
        if record.end_row:
            refuse_namesake(self.store, self.recipe)
        if record.destination != self.recipe.destination:
            refuse_shared_output(self.store, self.recipe)
        return record

    def accept_moved_source(self) -> None:
        with self.lock("extraction"):
            self._take_identity()
            note_origin(self.store, self.recipe)

    def log(self) -> Log:
        self.record()
        return self.store.log(self.recipe.name, self.recipe.source.selects)

    def read_context(self, log: Log, report: Report) -> ReadContext:
        record = self.record()
        cache_folder = self.store.cache_folder(record.folder)
        return ReadContext(log, report, record.memory, cache_folder, self.recipe.transformers.apply)

    def _take_identity(self) -> None:
        # An unknown selection has the source read again, since old positions may mean nothing.
        moved = tables.recipes.c.identity != self.recipe.identity
        self.state.update(tables.recipes, moved, identity=self.recipe.identity, selection="")

    def _enrol(self) -> RecipeRecord:
        recipe = self.recipe
        with self.store.database.lock("enrolment"):
            if record := self.state.record():
                return record
            refuse_shared_output(self.store, recipe)
            record = RecipeRecord(
                folder=recipe.slug,
                log_id=secrets.token_hex(4),
                index_id=secrets.token_hex(4),
                end_row=0,
                identity=recipe.identity,
                destination=recipe.destination,
                selection=recipe.selection(),
                keeps_history=recipe.source.keeps_history,
                relogging_streams=[],
                memory={},
                pruned_at=0,
            )
            self.state.insert(tables.recipes, [vars(record)])
            note_origin(self.store, recipe)
        return record
