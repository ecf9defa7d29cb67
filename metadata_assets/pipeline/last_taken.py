"""What a destination last took of the aspects that it has refused since, kept through a replay.

A replay assumes an empty destination. If it is not, the items that a refused value drops would
otherwise stay there for good.
"""

from collections.abc import Mapping, Set

import msgspec
import pyarrow as pa

from metadata_assets.model.aspect_kinds import SHARED_LIST_ASPECTS
from metadata_assets.pipeline.previous_values import with_previous_values
from metadata_assets.store.log import Log
from metadata_assets.store.records import Cursor
from metadata_assets.store.state import State


def note_last_taken(state: State, log: Log, cursor: Cursor) -> None:
    """Call it with the cursor as it stood before the replay."""
    refused = {int(record.locator) for record in state.set_aside(cursor.destination)}
    for batch in log.take(refused):
        rows = with_previous_values(log, batch, cursor.replay_until, refused).to_pylist()
        values = {
            _key(row["urn"], row["aspect"]): row["previous_value"]
            for row in rows
            if row["previous_value"] and row["aspect"] in SHARED_LIST_ASPECTS
        }
        state.save_notes(_step(cursor.destination), values)


def last_taken(state: State, destination: str) -> dict[str, str]:
    return state.notes(_step(destination))


def forget_last_taken(state: State, destination: str, still_refused: Set[tuple[str, str]]) -> None:
    settled = last_taken(state, destination).keys() - {_key(*pair) for pair in still_refused}
    state.save_notes(_step(destination), dict.fromkeys(settled))


def with_dropped_items(batch: pa.RecordBatch, noted: Mapping[str, str]) -> pa.RecordBatch:
    """From such a previous value, a patch removes those items and still adds all the others."""
    values = []
    for row in batch.select(["urn", "aspect", "value", "previous_value"]).to_pylist():
        old = noted.get(_key(row["urn"], row["aspect"]))
        values.append(row["previous_value"] or (old and _dropped_items(old, row["value"])))
    column = batch.schema.get_field_index("previous_value")
    return batch.set_column(column, "previous_value", pa.array(values, pa.string()))


def _dropped_items(old: str, new: str) -> str:
    kept = msgspec.json.decode(new)
    dropped = {
        name: [item for item in items if item not in (kept.get(name) or ())]
        for name, items in msgspec.json.decode(old).items()
        if isinstance(items, list)
    }
    return msgspec.json.encode(dropped).decode()


def _step(destination: str) -> str:
    return f"last taken by {destination}"


def _key(urn: str, aspect: str) -> str:
    return f"{aspect} of {urn}"
