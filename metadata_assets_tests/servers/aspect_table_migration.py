"""A source table, a destination and a recipe between them."""

import json
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import pytest

from metadata_assets.pipeline.planning import poll
from metadata_assets_tests.running import open_pipeline, sync, write_recipe
from metadata_assets_tests.servers.aspect_table import START, AspectTable, Stored
from metadata_assets_tests.servers.datahub_double import DataHubDouble

NOTE = "customNote"
REMOVED, LIVE = {"removed": True}, {"removed": False}
SECOND, MINUTE = timedelta(seconds=1), timedelta(minutes=1)

on_servers = pytest.mark.parametrize("aspect_table", ["postgres", "mariadb"], indirect=True)
on_postgres = pytest.mark.parametrize("aspect_table", ["postgres"], indirect=True)
on_sqlite = pytest.mark.parametrize("aspect_table", ["sqlite"], indirect=True)


def dataset(name):
    return f"urn:li:dataset:(urn:li:dataPlatform:hive,{name},PROD)"


def notes(count, step=SECOND):
    return [Stored(dataset(f"t{n}"), NOTE, f'{{"n":{n}}}', START + n * step) for n in range(count)]


@dataclass
class Migration:
    table: AspectTable
    destination: DataHubDouble
    folder: Path

    def recipe(self, **options):
        return write_recipe(
            self.folder, "datahub", self.table.config(**options), self.destination.sink
        )

    def pipeline(self, **options):
        return open_pipeline(self.recipe(**options))

    def attempt(self, **options):
        return sync(self.recipe(**options))

    def sync(self, **options):
        synced = self.attempt(**options)
        assert not synced.problems
        return synced

    def poll(self, stream="aspects", **options):
        pipeline = self.pipeline(**options)
        return poll(pipeline, pipeline.streams[stream], {})

    def received(self):
        """The last value that the destination was sent for each aspect."""
        return {(write.urn, write.aspect): write.value for write in self.destination.writes}

    def stored(self):
        return {key: json.loads(text) for key, text in self.table.current().items()}
