"""The whole table, as Markdown: each source to each sink, by each way of starting a run.

A rerun finds nothing changed, so a sensor's is a tick that launches nothing. Memory is the peak of
the largest process. What was sent counts HTTP requests, Kafka messages or versions of the file.
All rows together take hours: select some.
"""

import argparse
import os
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import product
from pathlib import Path

from benchmarks.table_ends import SINKS, SOURCES, Servers
from benchmarks.table_routes import RARELY, ROUTES
from metadata_assets_tests.running import write_recipe

SIZES = ("small", "large")
LABELS = ("Source", "Size", "Sink", "Through", "Run")
FIGURES = ("Seconds", "Memory, MB", "Requests", "Sent, MB")


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def measure(servers, source, sink, route):
    """The cells of a first run and of a rerun, on a new home and an empty destination."""
    rows = []
    with scratch() as folder, SINKS[sink](servers, folder) as destination:
        recipe = write_recipe(folder, *source, destination.sink, schedule=RARELY)
        with ROUTES[route](recipe) as timed_run:
            before = []
            for run in ("first", "rerun"):
                timing, after = timed_run(), destination.received()
                if not after:
                    sys.exit("Nothing reached the destination.")
                cost = f"{timing.seconds:.2f}", f"{timing.peak_megabytes:.0f}"
                sent = f"{len(after) - len(before):,}", f"{(sum(after) - sum(before)) / 1e6:.1f}"
                rows.append((run, *cost, *sent))
                before = after
    return rows


def print_source(servers, name, size, sinks, routes):
    """False if a row failed. That goes to standard error, and the other rows are still measured."""
    source, succeeded = SOURCES[name], True
    amount = getattr(source, size)
    with scratch() as folder, source.filled(servers, folder, amount) as section:
        for sink, route in product(sinks, routes):
            labels = name, f"{amount:,} {source.unit}", sink, route
            try:
                rows = measure(servers, section, sink, route)
            except (SystemExit, TimeoutError) as failure:
                print(f"{', '.join(labels)}: {failure}", file=sys.stderr)
                rows, succeeded = [("failed", *[""] * len(FIGURES))], False
            for row in rows:
                print_row(*labels, *row)
    return succeeded


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    options = {"sources": SOURCES, "sizes": SIZES, "sinks": SINKS, "through": ROUTES}
    for option, choices in options.items():
        parser.add_argument(f"--{option}", nargs="+", choices=choices, default=list(choices))
    chosen = parser.parse_args()

    print(f"{time.strftime('%Y-%m-%d')}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}\n")
    print_row(*LABELS, *FIGURES)
    print_row(*["---"] * len(LABELS), *["---:"] * len(FIGURES))
    with scratch() as folder, Servers(folder) as servers:
        outcomes = [
            print_source(servers, name, size, chosen.sinks, chosen.through)
            for size, name in product(chosen.sizes, chosen.sources)
        ]
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
