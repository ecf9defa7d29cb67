"""One Celery worker against two, on PostgreSQL and S3: python -m benchmarks.workers [SIZE]

Every server and worker runs on this machine, so the second worker needs a core that is free.
"""

import argparse
import os
import sys
import time

from benchmarks.datahub_sql import build_rows, expect_values, filled, recipe_for
from benchmarks.harness import ENVIRONMENT, RecordingDataHub, ours
from metadata_assets_tests.deployment.cluster import Cluster
from metadata_assets_tests.deployment.shared import shared_settings
from metadata_assets_tests.servers.postgres import PostgresServer
from metadata_assets_tests.servers.redis import redis_server
from metadata_assets_tests.servers.s3_fixtures import moto_server

STAGES = {"staging": "_stage[", "committing": "_commit", "publishing": "__published"}


def on_workers(count, recipe, folder):
    """The seconds of the whole run, and of its stages."""
    folder.mkdir()
    names = [f"worker{number}" for number in range(count)]
    with redis_server(folder) as broker, Cluster(folder, recipe, broker) as cluster:
        for name in names:
            cluster.start_worker(name)
        cluster.wait_for_workers(*names)
        started = time.perf_counter()
        with cluster.launched() as launcher:
            if launcher.wait():
                sys.exit(cluster.log("launcher").read_text()[-3000:])
        seconds = {"whole run": time.perf_counter() - started}
        steps = cluster.instance.get_run_step_stats(cluster.instance.get_runs()[0].run_id)
    for stage, mark in STAGES.items():
        chosen = [step for step in steps if mark in step.step_key]
        if not chosen:
            sys.exit("The table fits in one window, so nothing was staged. Give a larger size.")
        seconds[stage] = max(s.end_time for s in chosen) - min(s.start_time for s in chosen)
    return seconds


def compare(postgres, size):
    with (
        filled(postgres, build_rows(size)) as (table, folder),
        moto_server(folder) as s3,
        RecordingDataHub() as destination,
    ):
        recipe, expected = recipe_for(table, folder, destination), table.current()
        os.environ.update(AWS_ACCESS_KEY_ID=s3.key, AWS_SECRET_ACCESS_KEY=s3.secret)
        os.environ.update(METADATA_ASSETS_HOME=str(folder / "control"))
        results = {}
        for count in (0, 1, 2):
            os.environ.update(shared_settings(postgres, s3))
            if count:
                results[f"{count} worker(s)"] = on_workers(count, recipe, folder / f"{count}")
            else:
                timing = ours("run", recipe, home=folder / "alone")
                results["the command alone"] = {"whole run": timing.seconds}
            expect_values(destination, expected)
            destination.requests.clear()

    print(f"{size:,} aspects, {os.cpu_count()} cores (load {os.getloadavg()[0]:.1f})")
    for name, seconds in results.items():
        print(f"  {name}: " + ", ".join(f"{stage} {s:.1f} s" for stage, s in seconds.items()))
    one, two = results["1 worker(s)"], results["2 worker(s)"]
    print("  one / two: " + ", ".join(f"{stage} {one[stage] / two[stage]:.2f}" for stage in one))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", nargs="?", type=int, default=1_000_000)
    size = parser.parse_args().size
    os.environ.update(ENVIRONMENT)
    with PostgresServer() as postgres:
        compare(postgres, size)


if __name__ == "__main__":
    main()
