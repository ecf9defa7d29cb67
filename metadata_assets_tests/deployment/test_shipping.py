"""The Dockerfile, the compose file and the Helm values, as far as that goes without an engine."""

import json
import re
import shutil
import subprocess
import tomllib
from importlib import import_module

import pytest
from dagster._core.instance.config import dagster_instance_config
from dagster_k8s.container_context import K8sContainerContext
from packaging.utils import canonicalize_name

from metadata_assets.defs.instance import DEFAULT_SETTINGS, WORKSPACE
from metadata_assets_tests.deployment.machines import CHECKOUT, load
from metadata_assets_tests.servers.support import TOOLS, tool


def instructions(keyword):
    lines = (CHECKOUT / "Dockerfile").read_text(encoding="utf-8").splitlines()
    return [line.split()[1:] for line in lines if line.startswith(f"{keyword} ")]


def test_the_image_copies_only_what_exists_and_does_not_run_as_root():
    lines = (CHECKOUT / ".dockerignore").read_text(encoding="utf-8").splitlines()
    copies = [words[:-1] for words in instructions("COPY") if not words[0].startswith("--from")]
    sources = {source for copy in copies for source in copy}
    assert {f"!{s.split('/')[0]}" for s in sources} == {x for x in lines if x.startswith("!")}
    assert all((CHECKOUT / source).exists() for source in sources)
    assert instructions("USER") == [["10001"]]


def test_the_dockerfile_passes_its_linter():
    linter = tool("dockerfile-utils/node_modules/.bin/dockerfile-utils")
    command = [linter, "lint", "--json", CHECKOUT / "Dockerfile"]
    assert json.loads(subprocess.run(command, capture_output=True, check=False).stdout) == []


def test_the_image_pins_every_extra():
    def names(requirements):
        return {canonicalize_name(re.match(r"[\w.-]*", line)[0]) for line in requirements}

    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    pinned = names((CHECKOUT / "constraints.txt").read_text(encoding="utf-8").splitlines())
    for requirements in project["optional-dependencies"].values():
        assert names(requirements) - pinned <= {project["name"]}


@pytest.fixture
def compose_config(tmp_path):
    if not ((TOOLS / "compose").exists() or shutil.which("micromamba")):
        pytest.skip("Compose comes from conda-forge, and micromamba is not installed")

    def config(dotenv):
        shutil.copy(CHECKOUT / "compose.yaml", tmp_path)
        (tmp_path / ".env").write_text(dotenv)
        command = [tool("compose/bin/docker-compose"), "config", "--format", "json"]
        environment = {"HOME": str(tmp_path)}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )

    return config


def test_compose_publishes_only_the_ui_and_only_on_loopback(compose_config):
    services = json.loads(compose_config("POSTGRES_PASSWORD=p@ss/word\n").stdout)["services"]
    ports = [(n, p["host_ip"]) for n, one in services.items() for p in one.get("ports", ())]
    assert ports == [("webserver", "127.0.0.1")]
    assert services["daemon"]["environment"]["PGPASSWORD"] == "p@ss/word"


def test_compose_has_no_default_password(compose_config):
    assert "Put POSTGRES_PASSWORD in .env" in compose_config("").stderr


def test_the_deployed_instance_is_valid_and_keeps_the_local_settings(monkeypatch):
    monkeypatch.setenv("METADATA_ASSETS_STATE_URL", "postgresql+psycopg2://unused")
    settings, _ = dagster_instance_config(str(CHECKOUT / "deploy"))
    assert "postgres" in settings["storage"]
    assert load(DEFAULT_SETTINGS).items() <= load("deploy/dagster.yaml").items()


def test_what_helm_passes_on_to_the_runs_is_valid_for_kubernetes():
    values = load("deploy/helm-values.yaml")
    recipes = values["dagster-user-deployments"]["deployments"][0]
    passed_on = {key: recipes[key] for key in ("env", "volumes")}
    passed_on["volume_mounts"] = recipes["volumeMounts"]
    container = K8sContainerContext.create_from_config({"k8s": passed_on}).run_k8s_config
    variables = {one["name"]: one["value"] for one in container.container_config["env"]}
    [mount] = container.container_config["volume_mounts"]
    assert mount["mount_path"] == variables["METADATA_ASSETS_RECIPES"]
    image_home = f"DAGSTER_HOME={values['global']['dagsterHome']} "
    assert image_home in (CHECKOUT / "Dockerfile").read_text(encoding="utf-8")


def test_helm_serves_the_locations_of_the_workspace():
    deployments = load("deploy/helm-values.yaml")["dagster-user-deployments"]["deployments"]
    modules = {deployment["name"]: deployment["codeServerArgs"][1] for deployment in deployments}
    wanted = [entry["python_module"] for entry in load(WORKSPACE)["load_from"]]
    assert modules == {entry["location_name"]: entry["module_name"] for entry in wanted}
    assert all(import_module(module).defs for module in modules.values())
