"""Timing whole commands, start-up included, and a destination that costs them nothing."""

import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import metadata_assets
from metadata_assets_tests.servers.http_double import HttpDouble, Reply
from metadata_assets_tests.servers.support import TOOLS

ENVIRONMENT = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "DATAHUB_SKIP_CONFIG": "true",
    "DATAHUB_TELEMETRY_ENABLED": "false",
    "DO_NOT_TRACK": "1",
}

# Linux counts the parent's memory in a child's peak, so a small process stands in between.
_MEASURE = """
import json, resource, subprocess, sys, time
started = time.perf_counter()
code = subprocess.call(sys.argv[2:])
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
figures = [time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024]
open(sys.argv[1], "w").write(json.dumps(figures))
sys.exit(code)
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    requests: int = 0
    sent_megabytes: float = 0

    def __str__(self):
        cost = f"{self.seconds:.2f} s, {self.cpu_seconds:.1f} CPU s, {self.peak_megabytes:.0f} MB"
        traffic = f", {self.requests:,} requests, {self.sent_megabytes:.1f} MB sent"
        return cost + (traffic if self.requests else "")


def timed(command, folder, destination=None, exit_codes=(0,), **environment):
    """Run a command in `folder`. With a `destination` double, count what reaches it."""
    seen_before = len(destination.requests) if destination else 0
    with tempfile.NamedTemporaryFile("r") as figures:
        finished = subprocess.run(
            [sys.executable, "-S", "-c", _MEASURE, figures.name, *map(str, command)],
            cwd=folder,
            env=os.environ | ENVIRONMENT | environment,
            capture_output=True,
            text=True,
            check=False,
        )
        if finished.returncode not in exit_codes:
            sys.exit(f"{command} failed:\n{finished.stdout[-3000:]}\n{finished.stderr[-3000:]}")
        timing = Timing(*json.load(figures))
    requests = destination.requests[seen_before:] if destination else []
    sent = sum(len(request.body) for request in requests)
    return replace(timing, requests=len(requests), sent_megabytes=sent / 1e6)


@cache
def our_command():
    """Compiled to bytecode first, as pip leaves it and as the peers are. A checkout may not be."""
    compileall.compile_dir(Path(metadata_assets.__file__).parent, quiet=1)
    return Path(sys.executable).with_name("metadata-assets")


def ours(*arguments, home, destination=None, exit_codes=(0,)):
    """Time `metadata-assets ARGUMENTS`. A `home` that does not exist yet is a first run."""
    command = [our_command(), *arguments]
    return timed(command, home.parent, destination, exit_codes, METADATA_ASSETS_HOME=str(home))


def datahub_ingest(recipe, destination=None, exit_codes=(0,)):
    command = [TOOLS / "datahub/bin/datahub", "ingest", "-c", recipe, "--no-default-report"]
    return timed([*command, "--no-progress"], recipe.parent, destination, exit_codes)


def show(case, our_timing, baseline=None, baseline_name="peer"):
    print(f"{case} ({time.strftime('%Y-%m-%d')}, load {os.getloadavg()[0]:.1f})")
    print(f"  ours: {our_timing}")
    if baseline:
        print(f"  {baseline_name}: {baseline}")
        print(f"  {baseline_name} / ours: {baseline.seconds / our_timing.seconds:.2f}")
    sys.stdout.flush()


class RecordingDataHub(HttpDouble):
    """Accepts every write at once, and parses them only after the clock has stopped."""

    def respond(self, request):
        if request.path == "/config":
            return Reply(
                {"noCode": "true", "versions": {"acryldata/datahub": {"version": "v1.6.0"}}}
            )
        if request.method == "POST" and request.path in ("/aspects", "/entities"):
            return Reply({"value": "success"})
        return Reply({"status": 404, "message": "not found"}, 404)

    def proposals(self):
        """Yield (URN, aspect name, change type, parsed value) for each proposal received."""
        for request in self.requests:
            if request.param("action") in ("ingestProposal", "ingestProposalBatch"):
                body = request.json()
                for proposal in body.get("proposals") or [body["proposal"]]:
                    value = json.loads(proposal["aspect"]["value"].encode("latin-1"))
                    yield (
                        proposal["entityUrn"],
                        proposal["aspectName"],
                        proposal["changeType"],
                        value,
                    )
