"""Dagster's Kubernetes executor, against a double of the jobs API whose pods are processes."""

import json
import re
import sys

import pytest

from metadata_assets.sources.datahub import table_windows
from metadata_assets_tests.deployment.machines import Machines
from metadata_assets_tests.servers.aspect_table_migration import notes, on_sqlite
from metadata_assets_tests.servers.http_double import HttpDouble, Reply
from metadata_assets_tests.servers.support import running

LABEL_VALUE = re.compile(r"([a-z0-9]([\w.-]{0,61}[a-z0-9])?)?", re.I | re.A)


class JobsApi(HttpDouble):
    def __init__(self):
        super().__init__()
        self.start = None  # given a job's name and container, returns its process
        self.pods = {}

    def respond(self, request):
        if request.method == "GET":
            pod = self.pods[request.path.split("/")[-2]]
            return Reply({"status": {"failed": 1} if pod.poll() else {}})
        job = request.json()
        name, labels = job["metadata"]["name"], job["metadata"]["labels"]
        if name in self.pods or not all(map(LABEL_VALUE.fullmatch, [name, *labels.values()])):
            return Reply({"message": f"Invalid or taken: {name}, {labels}"}, 422)
        [container] = job["spec"]["template"]["spec"]["containers"]
        self.pods[name] = self.start(name, container)
        return Reply({}, 201)


class Kubernetes(Machines):
    """The first pod that would stage a window is killed."""

    def __init__(self, folder, recipe, api):
        access = {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": api.url}}],
        }
        (folder / "kubeconfig").write_text(json.dumps(access))
        config = {
            "load_incluster_config": False,
            "kubeconfig_file": str(folder / "kubeconfig"),
            "job_image": "metadata-assets",
            "service_account_name": "ingest",
            "instance_config_map": "instance",
        }
        launcher = {"module": "dagster_k8s", "class": "K8sRunLauncher", "config": config}
        variables = {
            "METADATA_ASSETS_EXECUTOR": "k8s",
            "DAGSTER_STEP_DELEGATING_EXECUTOR_SLEEP_SECONDS": "0.2",
        }
        super().__init__(folder, recipe, variables, run_launcher=launcher)
        self.steps, api.start = [], self._start

    def _start(self, name, container):
        machine = self._machine(name)
        machine["env"] |= {variable["name"]: variable["value"] for variable in container["env"]}
        command = [sys.executable, "-m", *container["args"]]
        process = self.enter_context(running(command, self.log(name), **machine))
        self.steps.append(machine["env"]["DAGSTER_RUN_STEP_KEY"].rpartition("_")[2])
        if self.steps[-1] == "stage[0]" and self.steps.count("stage[0]") == 1:
            process.kill()
        return process


@pytest.mark.slow
@on_sqlite
def test_each_window_has_a_pod_and_one_that_dies_is_replaced(
    shared, migration, tmp_path, monkeypatch
):
    monkeypatch.setattr(table_windows, "SMALLEST_WINDOW", 10)
    migration.table.load(notes(20))

    with JobsApi() as api, Kubernetes(tmp_path, migration.recipe(), api) as cluster:
        with cluster.launched() as launcher:
            assert launcher.wait() == 0, cluster.log("launcher").read_text()
        assert cluster.windows_read_by_workers() == {2}

    assert sorted(cluster.steps[1:-2]) == ["stage[0]", "stage[0]", "stage[1]"]
    assert migration.received() == migration.stored()
