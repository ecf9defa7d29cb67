"""What a recipe may not take from the others in its store, and which of those still count."""

import time
from collections.abc import Iterator
from pathlib import Path

from metadata_assets.common.errors import RecipeError
from metadata_assets.recipes.recipe import Recipe
from metadata_assets.store.state import State
from metadata_assets.store.store import Store

ORIGIN = "recipe file"  # notes: where the file was at the last run, and when the first run was


def note_origin(store: Store, recipe: Recipe) -> None:
    state = store.state(recipe.name)
    noted, path = state.notes(ORIGIN), str(recipe.path.absolute())
    if noted.get("path") != path:
        state.save_notes(ORIGIN, {"since": str(time.time())} | noted | {"path": path})


def refuse_namesake(store: Store, recipe: Recipe) -> None:
    """Two projects' `recipe.yml` can both read `target/manifest.json`, and so look like one."""
    if not recipe.pipeline_name and (owner := _other_file(store.state(recipe.name), recipe)):
        raise RecipeError(
            f"{recipe.path}: the name '{recipe.name}' already belongs to {owner}. Give this recipe "
            "its own pipeline_name. If it is the same recipe in a new place, run once with "
            f"--source-moved, or write `pipeline_name: {recipe.name}` to run it from anywhere."
        )


def refuse_shared_output(store: Store, recipe: Recipe) -> None:
    """Each would replace the file whole, and report that everything had been delivered."""
    if recipe.sink and (output := recipe.sink.output_file):
        for state in _at_same_destination(store, recipe):
            if owner := _other_file(state, recipe):
                raise RecipeError(
                    f"{recipe.path}: sink.config.filename: {output} is the output of {owner}. "
                    "Choose another filename, or give that recipe another and run it first."
                )


def neighbours(store: Store, recipe: Recipe) -> list[State]:
    """The other recipes that write to this one's destination, without its own former names."""
    since = float(store.state(recipe.name).notes(ORIGIN).get("since", 0))

    def is_former_name(state: State) -> bool:
        record = state.record()
        has_same_source = record is not None and record.identity == recipe.identity
        # A live recipe's file may only be on another machine, but then it goes on running.
        has_run_since = any(outcome.at > since for outcome in state.outcomes().values())
        return has_same_source and not (has_run_since or _other_file(state, recipe))

    return [state for state in _at_same_destination(store, recipe) if not is_former_name(state)]


def _at_same_destination(store: Store, recipe: Recipe) -> Iterator[State]:
    for state in map(store.state, store.recipe_names()):
        record = state.record()
        if record and record.destination == recipe.destination and state.recipe != recipe.name:
            yield state


def _other_file(state: State, recipe: Recipe) -> Path | None:
    """The file from which `state` was last run, if it is still there and is not this recipe's."""
    noted = state.notes(ORIGIN).get("path")
    if noted and (path := Path(noted)).exists() and path.resolve() != recipe.path.resolve():
        return path
    return None
