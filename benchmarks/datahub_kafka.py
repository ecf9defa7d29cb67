"""Timeseries from a real Kafka broker to a DataHub's REST API, beside `datahub ingest`.

python -m benchmarks.datahub_kafka [EVENTS...] [--no-peer]
"""

import argparse
import gzip
import json
import random
import sys
import tempfile
from pathlib import Path

from benchmarks import harness
from metadata_assets.model.aspect_kinds import TIMESERIES_ASPECTS
from metadata_assets.sources.file.mapping import proposals_in
from metadata_assets_tests.running import write_recipe
from metadata_assets_tests.servers.kafka import Broker
from metadata_assets_tests.servers.kafka_schemas import change, real_schema
from metadata_assets_tests.servers.schema_registry_double import SchemaRegistryDouble
from metadata_assets_tests.servers.support import corpus

SIZES = (50_000, 500_000)
PARTITIONS = 3
SCHEMA_ID = 19
EVENTS_PER_ENTITY = 30
FIRST_MILLISECOND = 1_750_000_000_000


def corpus_events():
    return [
        proposal
        for path in sorted(corpus("datahub").glob("*/*.json.gz"))
        for record in json.loads(gzip.decompress(path.read_bytes()))
        for proposal in proposals_in(json.dumps(record).encode())
        if proposal.aspect in TIMESERIES_ASPECTS
    ]


def varied_events(size):
    """Change log records: the corpus's events, each at its own time, over many entities."""
    samples, choose = corpus_events(), random.Random(0)
    copies = max(size // (EVENTS_PER_ENTITY * len({sample.urn for sample in samples})), 1)
    for number in range(size):
        sample, suffix = choose.choice(samples), f"_{choose.randrange(copies)}"
        name, comma, environment = sample.urn.rpartition(",")
        urn = f"{name}{suffix},{environment}" if comma else sample.urn + suffix
        time = FIRST_MILLISECOND + number * 137
        value = json.loads(sample.value) | {"timestampMillis": time}
        system = {"lastObserved": time, "runId": f"run-{number // 500}"}
        yield change(urn, sample.aspect, value, time=time, systemMetadata=system)


def fill_topic(broker, registry, size):
    topic = broker.create_topic(f"MetadataChangeLog_Timeseries_{size}", PARTITIONS)
    registry.register(topic, SCHEMA_ID, real_schema("MetadataChangeLog"))
    producer = broker.producer(**{"compression.type": "snappy", "queue.buffering.max.messages": 0})
    for record in varied_events(size):
        producer.produce(topic, registry.encode(SCHEMA_ID, record), record["entityUrn"])
    producer.flush()
    return topic


def received(destination):
    return {
        (urn, aspect, change_type, value["timestampMillis"]): value
        for urn, aspect, change_type, value in destination.proposals()
    }


def holds(ours, theirs):
    """The peer's classes add defaults to a value, which we pass on as it was."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return all(name in theirs and holds(item, theirs[name]) for name, item in ours.items())
    if isinstance(ours, list) and isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(holds, ours, theirs))
    return ours == theirs


def measure(folder, broker, registry, size, with_peer):
    source = {
        "kafka_connection": {
            "bootstrap": broker.bootstrap,
            "schema_registry_url": registry.api_url,
        },
        "kafka_topic_name": fill_topic(broker, registry, size),
    }
    with harness.RecordingDataHub() as destination:
        sink = ("datahub-rest", {"server": destination.url})
        recipe = write_recipe(folder, "datahub", source, sink, pipeline_name="timeseries")
        ours = harness.ours("run", recipe, home=folder / f"home-{size}", destination=destination)
        sent = received(destination)
        destination.requests.clear()
        # The peer keeps its state in the destination, which here only records. We keep ours.
        source["stateful_ingestion"] = {"enabled": False}
        recipe = write_recipe(folder, "datahub", source, sink, pipeline_name="timeseries")
        peer = harness.datahub_ingest(recipe, destination) if with_peer else None
        theirs = received(destination) if with_peer else sent
    same = sent.keys() == theirs.keys() and all(holds(sent[key], theirs[key]) for key in sent)
    if len(sent) != size or not same:
        sys.exit(f"The outputs differ: {len(sent):,} and {len(theirs):,} of {size:,} events.")
    harness.show(f"Kafka to REST, {size:,} events", ours, peer)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=SIZES)
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Broker(Path(folder) / "kafka") as broker,
        SchemaRegistryDouble() as registry,
    ):
        for size in arguments.sizes:
            measure(Path(folder), broker, registry, size, not arguments.no_peer)


if __name__ == "__main__":
    main()
