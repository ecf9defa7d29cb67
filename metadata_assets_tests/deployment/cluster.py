"""Celery workers and a launcher, each with its own home, as if on its own machine."""

import json
import os
import shutil
import signal
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import dagster as dg

from metadata_assets.defs.handle import RecipeHandle
from metadata_assets.defs.jobs import job_name
from metadata_assets.defs.partitions import catch_up_tags
from metadata_assets.pipeline.planning import plan
from metadata_assets_tests.running import open_pipeline
from metadata_assets_tests.servers.support import running, wait_until

CHECKOUT = Path(__file__).resolve().parents[2]
WORKER_APP = "metadata_assets.defs.celery_worker"


class Cluster(ExitStack):
    """The settings of `shared_settings` must be in this process's environment."""

    def __init__(self, folder, recipe, broker_url):
        super().__init__()
        self.folder, self.recipe, self._broker_url = folder, recipe, broker_url
        home = self._machine("control")["env"]["DAGSTER_HOME"]
        self.instance = self.enter_context(dg.DagsterInstance.from_config(home))

    def start_worker(self, name, app=WORKER_APP):
        """Returns its process, which leads a group of its own."""
        command = [sys.executable, "-m", "celery", "--app", app, "worker", "--concurrency", 1]
        command += ["--hostname", f"{name}@test", "--loglevel", "INFO", "--without-mingle"]
        process = self.enter_context(
            running(command, self.log(name), start_new_session=True, **self._machine(name))
        )
        self.callback(self.kill, process)
        return process

    def wait_for_workers(self, *names):
        wait_until(lambda: all(" ready." in self.log(n).read_text() for n in names), "workers")

    def kill(self, process):
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def log(self, name):
        return self.folder / f"{name}.log"

    @contextmanager
    def launched(self, stream="aspects"):
        """Launch the run that the recipe's sensor would ask for. Gives the launcher's process."""
        pipeline = open_pipeline(self.recipe)
        handle = RecipeHandle(pipeline.recipe)
        tags = catch_up_tags(self.instance, handle, plan(pipeline, pipeline.streams[stream]))
        command = [sys.executable, "-m", "dagster", "job", "execute", "--tags", json.dumps(tags)]
        command += ["-m", "metadata_assets.defs.code_location", "-j", job_name(handle, stream)]
        with running(command, self.log("launcher"), **self._machine("launcher")) as process:
            yield process

    def _machine(self, name):
        home = self.folder / name
        (home / "dagster").mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / "deploy/dagster.yaml", home / "dagster")
        settings = {
            "CELERY_BROKER_URL": self._broker_url,
            "DAGSTER_HOME": str(home / "dagster"),
            "METADATA_ASSETS_EXECUTOR": "celery",
            "METADATA_ASSETS_HOME": str(home / "state"),
            "METADATA_ASSETS_RECIPES": str(self.recipe),
            "PYTHONPATH": str(CHECKOUT),
        }
        return {"cwd": home, "env": os.environ | settings}
