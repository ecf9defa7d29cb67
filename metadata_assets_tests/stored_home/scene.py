"""The sources behind the stored homes, and the writing of one for a new format.

    python -m metadata_assets_tests.stored_home.scene

That adds a folder. Never rewrite one of a released format: its users have homes like it.
"""

import json
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from unittest.mock import patch

from metadata_assets.pipeline.neighbours import ORIGIN
from metadata_assets.recipes.recipe import Recipe
from metadata_assets.store.tables import FORMAT_VERSION
from metadata_assets_tests.running import sync, write_recipe
from metadata_assets_tests.servers.aspect_table import AspectTable
from metadata_assets_tests.servers.aspect_table_migration import dataset
from metadata_assets_tests.servers.datahub_double import DataHubDouble

HERE = Path(__file__).parent
ORDERS, REFUSED = dataset("shop.orders"), dataset("shop.refused")
PROPERTIES, PROFILE = "datasetProperties", "datasetProfile"


@contextmanager
def placeless():
    """The state names each source and destination by its address, which differs in every test."""
    with (
        patch.object(Recipe, "identity", property(lambda recipe: f"{recipe.source_type} stored")),
        patch.object(Recipe, "destination", "datahub-rest stored"),
    ):
        yield


class Scene:
    """A migration with history, and a file of events, as they stood when a home was written."""

    def __init__(self, folder, destination):
        self.table = AspectTable(folder / "old.db")
        for description in ("Orders", "All orders"):
            self.table.write(ORDERS, PROPERTIES, {"description": description})
        self.table.write(REFUSED, PROPERTIES, {"description": "Refused at first"})
        config = self.table.config(include_all_versions=True)
        self.migration = write_recipe(folder, "datahub", config, destination.sink, "migration")

        self._events_file = folder / "events.json"
        self.write_events(1, 2)
        config = {"path": "events.json"}
        self.events = write_recipe(folder, "file", config, destination.sink, "events")

    def write_events(self, *times):
        records = [
            {"entityUrn": ORDERS, "aspectName": PROFILE, "aspect": {"json": {"timestampMillis": t}}}
            for t in times
        ]
        self._events_file.write_text(json.dumps(records))


def write_home(stored):
    stored.mkdir()
    with tempfile.TemporaryDirectory() as folder, DataHubDouble() as destination, placeless():
        home = Path(folder) / "home"
        os.environ["METADATA_ASSETS_HOME"] = str(home)
        scene = Scene(Path(folder), destination)
        destination.objection = lambda write: 422 if write.urn == REFUSED else None
        assert not (sync(scene.migration).problems or sync(scene.events).problems)
        with closing(sqlite3.connect(home / "state.db")) as state:
            state.execute("DELETE FROM metadata_assets_notes WHERE step = ?", [ORIGIN])
            state.commit()
            state.execute("VACUUM INTO ?", [str(stored / "state.db")])
        shutil.copytree(home / "logs", stored / "logs")


if __name__ == "__main__":
    write_home(HERE / f"format_{FORMAT_VERSION}")
