"""The ways to start a run. Each is a context manager that yields a function to time one."""

import os
import sys
import time
from contextlib import contextmanager, suppress
from functools import partial

import psutil

from benchmarks.harness import ENVIRONMENT, Timing, our_command, ours
from metadata_assets.defs.partitions import RANGE_END_TAG, RANGE_START_TAG
from metadata_assets_tests.servers.dagster_ui import dev_server
from metadata_assets_tests.servers.support import wait_until

# A recipe with a schedule has its sensor off, so nothing runs until it is asked to.
RARELY = "0 0 29 2 *"
PATIENCE_SECONDS = 3600
POLL_SECONDS = 1  # the figures are Dagster's own times, so this adds nothing to them

_RUN = '{ runOrError(runId: "%s") { ... on Run { status endTime } } }'
_STREAMS = """{ assetNodes { assetKey { path } partitionKeys isPartitioned
    repository { name location { name } } } }"""
_LAUNCH = """mutation { launchRun(executionParams: {
    selector: {%s, jobName: "%s"},
    executionMetadata: {tags: [{key: "%s", value: "%s"}, {key: "%s", value: "%s"}]}
}) { __typename ... on LaunchRunSuccess { run { id } } ... on Error { message } } }"""
_START = 'mutation { startSensor(sensorSelector: {%s, sensorName: "%s"}) { __typename } }'
_TICKS = """{ sensorOrError(sensorSelector: {%s, sensorName: "%s"}) { ... on Sensor {
    sensorState { ticks(limit: 20) { status timestamp endTimestamp runIds error { message } } }
} } }"""


class _Usage:
    """Samples the processes of `dev` from now on."""

    def __init__(self, folder):
        (self._root,) = [p for p in psutil.Process().children() if p.cwd() == str(folder)]
        self._resident_bytes = {}
        self._first_cpu_seconds = self.sample()
        self._standing = set(self._resident_bytes)

    def sample(self):
        """Returns the CPU seconds so far, with those of processes that have ended."""
        seconds = 0
        for process in [self._root, *self._root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                peak = max(process.memory_info().rss, self._resident_bytes.get(process.pid, 0))
                self._resident_bytes[process.pid] = peak
                seconds += sum(process.cpu_times()[:4])
        return seconds

    def timing(self, seconds, *, ran):
        """Memory is that of the largest process: one that was started for the run, if any ran."""
        cpu_seconds = self.sample() - self._first_cpu_seconds
        peaks = self._resident_bytes.items()
        largest = max(peak for pid, peak in peaks if not (ran and pid in self._standing))
        return Timing(seconds, cpu_seconds, largest / 2**20)


class _Dev:
    """The only recipe of a `metadata-assets dev`, driven as the UI drives it."""

    def __init__(self, ui, folder):
        self._ui, self._folder = ui, folder
        node = ui.wait_until(self._stream, "the recipe's partitions")
        self._recipe, self._stream_name = node["assetKey"]["path"]
        repository = node["repository"]
        self._repository = (
            f'repositoryName: "{repository["name"]}", '
            f'repositoryLocationName: "{repository["location"]["name"]}"'
        )

    def launch(self):
        """From the request to materialize every partition until the run's end."""
        keys, job = self._stream()["partitionKeys"], f"{self._recipe}_{self._stream_name}_job"
        covered = RANGE_START_TAG, keys[0], RANGE_END_TAG, keys[-1]
        usage, started = _Usage(self._folder), time.time()
        reply = self._ui.query(_LAUNCH % (self._repository, job, *covered))["launchRun"]
        if "run" not in reply:
            sys.exit(f"The launch failed: {reply}")
        return usage.timing(self._end_of(reply["run"]["id"], usage) - started, ran=True)

    def tick(self):
        """From the start of the sensor's next tick until its end, or that of its run."""
        sensor, asked = (self._repository, f"{self._recipe}_sensor"), time.time()
        usage = _Usage(self._folder)
        self._ui.query(_START % sensor)

        def next_tick():
            ticks = self._ui.query(_TICKS % sensor)["sensorOrError"]["sensorState"]["ticks"]
            ended = [t for t in ticks if t["timestamp"] > asked and t["status"] != "STARTED"]
            return ended and ended[-1]

        tick = wait_until(next_tick, "a tick", PATIENCE_SECONDS, POLL_SECONDS)
        if tick["error"]:
            sys.exit(f"The tick failed: {tick['error']['message']}")
        ended = max([tick["endTimestamp"], *(self._end_of(run, usage) for run in tick["runIds"])])
        return usage.timing(ended - tick["timestamp"], ran=bool(tick["runIds"]))

    def _stream(self):
        nodes = self._ui.query(_STREAMS)["assetNodes"]
        return next((node for node in nodes if node["partitionKeys"]), None)

    def _end_of(self, run_id, usage):
        while not (run := self._ui.query(_RUN % run_id)["runOrError"])["endTime"]:
            for _ in range(10):
                usage.sample()
                time.sleep(POLL_SECONDS / 10)
        if run["status"] != "SUCCESS":
            sys.exit(f"The run ended as {run['status']}.")
        return run["endTime"]


@contextmanager
def _command(recipe):
    yield partial(ours, "run", recipe, home=recipe.with_name("home"))


@contextmanager
def _through_dev(start, recipe):
    our_command()
    folder, home = recipe.parent.resolve(), recipe.with_name("home")
    environment = os.environ | ENVIRONMENT | {"METADATA_ASSETS_HOME": str(home)}
    with dev_server(folder, recipe, cwd=folder, env=environment) as ui:
        yield partial(start, _Dev(ui, folder))
    ours("status", home=home)  # a run succeeds with rows set aside, but this does not


ROUTES = {
    "command": _command,
    "ui": partial(_through_dev, _Dev.launch),
    "sensor": partial(_through_dev, _Dev.tick),
}
