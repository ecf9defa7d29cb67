"""A DataHub's change log topic with its registry, and recipes that read it."""

import json

from metadata_assets.model.urns import dataset_urn
from metadata_assets_tests.running import write_recipe
from metadata_assets_tests.servers.kafka import unique
from metadata_assets_tests.servers.kafka_schemas import CHANGE_LOG, change

SCHEMA_ID = 3


def table(name):
    return dataset_urn("hive", f"shop.{name}")


def profile(number, urn=None, **fields):
    """A change log record whose event is known by its number."""
    value = {"timestampMillis": number, "rowCount": number * 7}
    return change(urn or table("orders"), "datasetProfile", value, **fields)


def numbers(synced):
    return sorted(json.loads(row.value)["timestampMillis"] for row in synced.current())


class ChangeLog:
    def __init__(self, cluster, registry, folder, name="MetadataChangeLog_Timeseries", **creation):
        self.cluster, self.registry, self._folder = cluster, registry, folder
        self.topic = cluster.create_topic(unique(name), **creation)
        registry.register(self.topic, SCHEMA_ID, CHANGE_LOG)

    def encode(self, record):
        return self.registry.encode(SCHEMA_ID, record)

    def write(self, *messages, partition=0, **sending):
        """Each is a record, the number of a profile, raw bytes, or None for a tombstone."""
        records = [profile(m) if isinstance(m, int) else m for m in messages]
        values = [self.encode(r) if isinstance(r, dict) else r for r in records]
        self.cluster.send(self.topic, values, partition, **sending)

    def recipe(self, connection=(), sink=None, **options):
        cluster = {
            "bootstrap": self.cluster.bootstrap,
            "schema_registry_url": self.registry.api_url + "/",
        }
        config = {"kafka_connection": cluster | dict(connection), "kafka_topic_name": self.topic}
        return write_recipe(self._folder, "datahub", config | options, sink)
