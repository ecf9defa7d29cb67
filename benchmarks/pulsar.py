"""Reading a Pulsar cluster: python -m benchmarks.pulsar [--no-peer] [TOPICS ...]"""

import argparse
import json
import random
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import RecordingDataHub, datahub_ingest, ours, show
from metadata_assets_tests.running import write_recipe
from metadata_assets_tests.servers.pulsar_double import PulsarDouble
from metadata_assets_tests.servers.support import CORPUS

CALL_SECONDS = 0.010
TOPICS_PER_NAMESPACE = 100
NAMESPACES_PER_TENANT = 5
# The peer gives up on these, after a recursion that would only make it look slow.
RECURSIVE = {"Json", "large_schema", "recursive"}


def build_cluster(pulsar, size):
    """Most topics have a schema of their own: one from the corpus, with a field added."""
    paths = [path for path in sorted(CORPUS.glob("avro/*.avsc")) if path.stem not in RECURSIVE]
    schemas = [json.loads(path.read_text(encoding="utf-8")) for path in paths]
    records = [schema for schema in schemas if "fields" in schema]
    chance = random.Random(size)
    for number in range(size):
        namespace = number // TOPICS_PER_NAMESPACE
        domain = "non-persistent" if chance.random() < 0.05 else "persistent"
        name = f"{domain}://t{namespace // NAMESPACES_PER_TENANT}/n{namespace}/events-{number}"
        pulsar.create(name, partitions=chance.choice([2, 4, 8]) if chance.random() < 0.2 else 0)
        if chance.random() < 0.9:
            schema = chance.choice(records)
            if chance.random() < 0.7:
                extra = {"name": f"extra_{number}", "type": ["null", "string"], "default": None}
                schema = schema | {"fields": [*schema["fields"], extra]}
            pulsar.upload(name, schema, chance.choice(["AVRO", "JSON"]), {"team": f"t{number % 9}"})


def essentials(destination):
    """What both tools must agree on, for each topic."""
    found = {}
    for urn, aspect, _, value in destination.proposals():
        if not urn.startswith("urn:li:dataset:"):
            continue
        if aspect == "schemaMetadata":
            paths = [field["fieldPath"] for field in value["fields"]]
            found[urn, aspect] = value["schemaName"], value["version"], value["hash"], paths
        elif aspect == "datasetProperties" and "schema_type" in value["customProperties"]:
            value["customProperties"].pop("partitions", None)
            found[urn, aspect] = value.get("description"), value["customProperties"]
        elif aspect in ("status", "subTypes"):
            found[urn, aspect] = value
    return found


def measure(size, folder, with_peer):
    with PulsarDouble() as pulsar, RecordingDataHub() as to_ours, RecordingDataHub() as to_peer:
        build_cluster(pulsar, size)
        pulsar.latency_seconds = CALL_SECONDS

        def recipe(name, destination):
            sink = "datahub-rest", {"server": destination.url}
            return write_recipe(folder, "pulsar", {"web_service_url": pulsar.url}, sink, name)

        run = "run", recipe("ours", to_ours)
        first = ours(*run, home=folder / "home", destination=to_ours)
        arrived = essentials(to_ours)
        if sum(aspect == "status" for _, aspect in arrived) != size:
            sys.exit("Some topics did not arrive.")
        peer = datahub_ingest(recipe("peer", to_peer), to_peer) if with_peer else None
        if with_peer and arrived != essentials(to_peer):
            sys.exit("The outputs differ.")
        show(f"Pulsar, {size:,} topics", first, peer)
        again = ours(*run, home=folder / "home", destination=to_ours)
        show(f"Pulsar, {size:,} topics, nothing changed", again)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[2_000, 20_000])
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()
    for size in arguments.sizes:
        with tempfile.TemporaryDirectory() as folder:
            measure(size, Path(folder), with_peer=not arguments.no_peer)


if __name__ == "__main__":
    main()
