"""Migrating DataHub's table to REST: python -m benchmarks.datahub_sql [SIZE...] [--no-peer]"""

import argparse
import json
import sys
import tempfile
from contextlib import contextmanager
from datetime import timedelta
from itertools import count, islice
from pathlib import Path

import sqlalchemy as sa

from benchmarks.harness import RecordingDataHub, datahub_ingest, ours, show
from metadata_assets.model.urns import components, entity_type
from metadata_assets_tests.running import write_recipe
from metadata_assets_tests.servers.aspect_table import START, TABLE, AspectTable, Stored
from metadata_assets_tests.servers.aspect_table_corpus import stored_aspects
from metadata_assets_tests.servers.datahub_double import DataHubDouble
from metadata_assets_tests.servers.mariadb import MariaDbServer
from metadata_assets_tests.servers.postgres import PostgresServer

SERVERS = {"postgres": PostgresServer, "mariadb": MariaDbServer}
CASES = ["migration", "slow-destination", "sync", "verify"]
SMALL_TABLE = 10_000
CHANGES = 100
# The peer fails on DataHub Cloud's aspects, we set aside undefined structured properties, and
# both leave out test results.
NOT_SENT_BY_BOTH = {
    "assertionsSummary",
    "entityInferenceMetadata",
    "lineageFeatures",
    "proposals",
    "schemaProposals",
    "storageFeatures",
    "structuredProperties",
    "testResults",
    "usageFeatures",
}


def build_rows(size, step=timedelta(milliseconds=37)):
    """Copies of the corpus's datasets, each under its own name and with its own system metadata."""
    originals = sorted(
        (urn, aspect, value)
        for (urn, aspect), value in stored_aspects().items()
        if entity_type(urn) == "dataset" and aspect not in NOT_SENT_BY_BOTH
    )
    copies = ((copy, *original) for copy in count() for original in originals)
    for number, (copy, urn, aspect, value) in enumerate(islice(copies, size)):
        name = components(urn)[1]
        renamed = f"copy{copy}.{name}"
        observed = 1_700_000_000_000 + number
        yield Stored(
            urn.replace(f",{name},", f",{renamed},"),
            aspect,
            value.replace(name, renamed),
            START + number * step,
            f'{{"lastObserved":{observed},"runId":"run-{copy}","version":"1"}}',
        )


@contextmanager
def filled(server, rows):
    table = AspectTable(server)
    table.load(rows)
    name = table.connection["database"]
    analyse = "VACUUM ANALYZE" if isinstance(server, PostgresServer) else "ANALYZE TABLE"
    server.administer(f"{analyse} {TABLE.name}", database=name)
    with tempfile.TemporaryDirectory() as folder:
        yield table, Path(folder)
    table.engine.dispose()
    table.execute(sa.text(f"DROP TABLE {TABLE.name}"))


def recipe_for(table, folder, destination):
    config = table.config(stateful_ingestion={"enabled": True})
    sink = ("datahub-rest", {"server": destination.url})
    return write_recipe(folder, "datahub", config, sink, pipeline_name="migration")


def expect_keys(destination, expected, tool):
    """The peer rewrites values through its classes, so only ours are compared whole."""
    if {proposal[:2] for proposal in destination.proposals()} != expected.keys():
        sys.exit(f"{tool} did not send the aspects that the table holds")


def expect_values(destination, expected):
    expect_keys(destination, expected, "metadata-assets")
    for urn, aspect, _, value in destination.proposals():
        if value != json.loads(expected[urn, aspect]):
            sys.exit(f"metadata-assets changed {aspect} of {urn}")


def migrate(title, table, folder, with_peer, latency_seconds=0):
    peer = None
    with RecordingDataHub() as destination:
        destination.latency_seconds = latency_seconds
        recipe = recipe_for(table, folder, destination)
        timing = ours("run", recipe, home=folder / f"{latency_seconds}", destination=destination)
        expected = table.current()
        expect_values(destination, expected)
        if with_peer:
            destination.requests.clear()
            # The peer keeps its state in the destination, which this one cannot do.
            config = table.config(stateful_ingestion={"enabled": False})
            sink = ("datahub-rest", {"server": destination.url})
            peer = datahub_ingest(write_recipe(folder, "datahub", config, sink), destination)
            expect_keys(destination, expected, "datahub ingest")
    show(title, timing, peer)


def sync_of_changes(server, size):
    """The worst case for the ten-minute lookback: every row shares the newest timestamp."""
    rows = build_rows(size, step=timedelta(0))
    with filled(server, rows) as (table, folder), RecordingDataHub() as destination:
        recipe = recipe_for(table, folder, destination)
        ours("run", recipe, home=folder / "home")
        destination.requests.clear()
        changed = {}
        for row in islice(build_rows(SMALL_TABLE), 0, None, SMALL_TABLE // CHANGES):
            changed[row.urn, row.aspect] = json.dumps(json.loads(row.metadata) | {"edited": True})
            table.write(row.urn, row.aspect, changed[row.urn, row.aspect])
        timing = ours("run", recipe, home=folder / "home", destination=destination)
        expect_values(destination, changed)
    return timing


def verify_after_migration(title, table, folder):
    """Against the double that stores aspects, whose own work is in both timings."""
    with DataHubDouble() as destination:
        recipe, home = recipe_for(table, folder, destination), folder / "verified"
        first = ours("run", recipe, home=home, destination=destination)
        destination.requests.clear()
        timing = ours("verify", recipe, home=home, destination=destination)
    show(title, timing, first, "first migration")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--databases", nargs="+", choices=SERVERS, default=list(SERVERS))
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--no-peer", dest="peer", action="store_false")
    arguments = parser.parse_args()
    cases, smallest, largest = set(arguments.cases), min(arguments.sizes), max(arguments.sizes)

    for name in arguments.databases:
        with SERVERS[name]() as server:
            for size in arguments.sizes if cases - {"sync"} else ():
                title = f"{name}, {size:,} aspects"
                with filled(server, build_rows(size)) as (table, folder):
                    if "migration" in cases:
                        migrate(f"{title} to REST", table, folder, arguments.peer)
                    if "slow-destination" in cases and size == smallest:
                        migrate(f"{title}, 50 ms a request", table, folder, arguments.peer, 0.05)
                    if "verify" in cases:
                        verify_after_migration(f"{title}, verify", table, folder)
            if "sync" in cases:
                small, large = (sync_of_changes(server, size) for size in (SMALL_TABLE, largest))
                title = f"{name}, sync of {CHANGES} changes after {largest:,}"
                show(title, large, small, f"after {SMALL_TABLE:,}")


if __name__ == "__main__":
    main()
