"""Ties a state to the place of its logs.

Segments that are merely elsewhere must not pass for lost, or the log would give them up.
"""

from collections.abc import Callable, Iterable

from metadata_assets.common.errors import RecipeError
from metadata_assets.store.database import Database
from metadata_assets.store.folders import SegmentFolder
from metadata_assets.store.home import LOG_VARIABLE
from metadata_assets.store.state import State

BESIDE_THE_STATE = "the home folder"

_NO_RECIPE, _STEP, _KEY = "", "store", "log location"


def settle_log_location(
    database: Database,
    location: str,
    recipes: Callable[[], Iterable[str]],
    segment_folder: Callable[[str], SegmentFolder],
) -> None:
    """A new location is adopted only if it holds every segment."""
    own = State(database, _NO_RECIPE)
    before = own.notes(_STEP).get(_KEY, BESIDE_THE_STATE)
    if location == before:
        return
    for recipe in recipes():
        if absent := _absent_segments(State(database, recipe), segment_folder):
            raise RecipeError(
                f"The state in {database.location} has its logs in {before}, but this process "
                f"looks in {location}, which lacks {absent[0]}. Give every machine the same "
                f"{LOG_VARIABLE}. To move the logs, copy all of them first."
            )
    own.save_notes(_STEP, {_KEY: location})


def _absent_segments(state: State, segment_folder: Callable[[str], SegmentFolder]) -> list[str]:
    record, segments = state.record(), state.segments()
    if not (record and segments):
        return []
    present = segment_folder(record.folder).sizes()
    lasting = set(segments) & set(state.segments())  # a run may have compacted some meanwhile
    return sorted(f"{record.folder}/{s.file}" for s in lasting if s.file not in present)
