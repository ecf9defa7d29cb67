"""Random writes, retention, outages and re-materializations, on a topic kept in memory."""

import re
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metadata_assets.common.errors import IngestError
from metadata_assets.common.kafka import Topic, TopicState
from metadata_assets.pipeline import extraction
from metadata_assets.pipeline.extraction import ReadChoices, extract
from metadata_assets.pipeline.planning import plan
from metadata_assets.sources.datahub import kafka_batches, kafka_stream, kafka_windows
from metadata_assets_tests.running import sync
from metadata_assets_tests.servers.kafka_change_log import ChangeLog, numbers
from metadata_assets_tests.servers.schema_registry_double import SchemaRegistryDouble

PARTITIONS = 2


class MemoryCluster:
    bootstrap = "memory:1"

    def __init__(self):
        self.values = [[] for _ in range(PARTITIONS)]
        self.first = [0] * PARTITIONS
        self.fails_after = None  # messages

    def create_topic(self, name):
        self.topic = name
        return name

    def send(self, _topic, values, partition):
        self.values[partition] += values

    def state(self, **_):
        ends = dict(enumerate(map(len, self.values)))
        return TopicState(self.topic, "id", dict(enumerate(self.first)), ends)

    def read_messages(self, _topic, start, end):
        places = sorted((offset, p) for p in end for offset in range(start[p], end[p]))
        for served, (offset, partition) in enumerate(places):
            assert offset >= self.first[partition]
            if served == self.fails_after:
                raise IngestError("The broker has gone.")
            yield partition, offset, SimpleNamespace(value=self.values[partition][offset].__bytes__)


def number_of(partition, offset):
    return offset * PARTITIONS + partition


def in_gaps(synced):
    gaps = [map(int, re.findall(r"\d+", row.locator)[:3]) for row in synced.set_aside]
    return {number_of(p, offset) for p, start, last in gaps for offset in range(start, last + 1)}


def play(log, steps):
    cluster, pipeline = log.cluster, sync(log.recipe()).pipeline
    stream = pipeline.streams["timeseries"]
    for action, partition, amount in steps:
        end = len(cluster.values[partition])
        if action == "write":
            log.write(*(number_of(partition, end + n) for n in range(amount)), partition=partition)
        elif action == "expire":
            cluster.first[partition] = min(cluster.first[partition] + amount, end)
        else:
            keys = plan(pipeline, stream).keys
            cluster.fails_after = amount if partition else None
            chosen = [keys[amount % len(keys)]] if action == "materialize" else None
            result = extract(pipeline, stream, ReadChoices(chosen))
            assert result.error in (None, "The broker has gone.")
    cluster.fails_after = None
    return sync(pipeline)


actions = st.sampled_from(["write", "write", "expire", "catch up", "materialize"])
scenarios = st.lists(
    st.tuples(actions, st.integers(0, PARTITIONS - 1), st.integers(1, 9)), min_size=6, max_size=14
)


def test_every_message_is_logged_once_or_in_a_reported_gap():
    @settings(max_examples=10)
    @given(scenarios)
    def converge(steps):
        cluster = MemoryCluster()
        with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
            patch.setenv("METADATA_ASSETS_HOME", folder)
            patch.setattr(Topic, "state", staticmethod(cluster.state))
            patch.setattr(kafka_stream, "read_messages", cluster.read_messages)
            patch.setattr(kafka_windows, "SMALLEST_WINDOW", 6)
            patch.setattr(kafka_batches, "BATCH_ROWS", 2)
            patch.setattr(extraction, "COMMIT_EVERY_SECONDS", 0)

            synced = play(ChangeLog(cluster, registry, Path(folder)), steps)

            written = [
                number_of(partition, offset)
                for partition, values in enumerate(cluster.values)
                for offset in range(len(values))
            ]
            assert not synced.problems
            assert sorted([*numbers(synced), *in_gaps(synced)]) == sorted(written)

    with SchemaRegistryDouble() as registry:
        converge()
