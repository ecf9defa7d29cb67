"""Processes that each have their own home, as if on their own machine."""

import json
import os
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import dagster as dg
import yaml

from metadata_assets.defs.handle import RecipeHandle
from metadata_assets.defs.jobs import job_name
from metadata_assets.defs.partitions import catch_up_tags
from metadata_assets.pipeline.planning import plan
from metadata_assets_tests.running import open_pipeline
from metadata_assets_tests.servers.support import running

CHECKOUT = Path(__file__).resolve().parents[2]
BY_WORKERS = "windows read by workers"


def load(path):
    return yaml.safe_load((CHECKOUT / path).read_text(encoding="utf-8"))


class Machines(ExitStack):
    """The settings of `shared_settings` must be in this process's environment."""

    def __init__(self, folder, recipe, variables, **instance_settings):
        super().__init__()
        self.folder, self.recipe, self._variables = folder, recipe, variables
        self._instance_settings = load("deploy/dagster.yaml") | instance_settings
        home = self._machine("control")["env"]["DAGSTER_HOME"]
        self.instance = self.enter_context(dg.DagsterInstance.from_config(home))

    def log(self, name):
        return self.folder / f"{name}.log"

    def events(self):
        logs = (self.instance.all_logs(run.run_id) for run in self.instance.get_runs())
        return [entry.dagster_event for log in logs for entry in log if entry.dagster_event]

    def windows_read_by_workers(self):
        """As each materialization shows it."""
        shown = [e.materialization.metadata for e in self.events() if e.is_step_materialization]
        return {metadata[BY_WORKERS].value for metadata in shown if BY_WORKERS in metadata}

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
        (home / "dagster/dagster.yaml").write_text(yaml.safe_dump(self._instance_settings))
        settings = {
            "DAGSTER_HOME": str(home / "dagster"),
            "METADATA_ASSETS_HOME": str(home / "state"),
            "METADATA_ASSETS_RECIPES": str(self.recipe),
            "PYTHONPATH": str(CHECKOUT),
        }
        return {"cwd": home, "env": os.environ | settings | self._variables}
