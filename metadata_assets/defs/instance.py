"""The Dagster instance that the commands use."""

import os
from pathlib import Path
from typing import Any

import dagster as dg
from dagster._core.instance.ref import InstanceRef
from filelock import FileLock

from metadata_assets.common.files import replacing
from metadata_assets.store.home import home_folder

DEFAULT_SETTINGS = Path(__file__).with_name("dagster.yaml")
WORKSPACE = Path(__file__).with_name("workspace.yaml")

_COMMAND_OVERRIDES: dict[str, Any] = {
    "telemetry": {"enabled": False},
    # Capturing output would swallow the progress bar.
    "compute_logs": {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    },
}


def dagster_home() -> Path:
    return Path(os.environ.get("DAGSTER_HOME") or home_folder() / "dagster").expanduser().absolute()


def open_instance() -> dg.DagsterInstance:
    folder = dagster_home()
    folder.mkdir(parents=True, exist_ok=True)
    # Processes that create an instance together can leave it broken.
    with FileLock(folder / "creation.lock"):
        if not (settings := folder / "dagster.yaml").exists():
            with replacing(settings) as file:  # left empty, it would turn telemetry on
                file.write(DEFAULT_SETTINGS.read_bytes())
        reference = InstanceRef.from_dir(str(folder), overrides=_COMMAND_OVERRIDES)
        instance = dg.DagsterInstance.from_ref(reference)
        instance.get_runs_count()
        return instance
