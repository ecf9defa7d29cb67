"""A run worker that is killed, or cannot load the recipe although the sensor's process can."""

import time

import dagster as dg
import pytest
from dagster._core.test_utils import create_run_for_test

from metadata_assets import build_definitions
from metadata_assets.defs import run_storage
from metadata_assets.defs.handle import RECIPE_TAG
from metadata_assets.defs.instance import open_instance
from metadata_assets_tests.defs.driving import Deployment
from metadata_assets_tests.running import open_pipeline, write_recipe


@pytest.fixture
def deployment(tmp_path, pulsar, monkeypatch):
    pulsar.create("orders")
    monkeypatch.setenv("BROKER", pulsar.url)
    recipe = write_recipe(tmp_path, "pulsar", {"web_service_url": "${BROKER}"})
    with open_instance() as instance:
        yield Deployment(build_definitions(recipe), instance)


@pytest.fixture
def wait(monkeypatch):
    def wait(seconds):
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + seconds)

    return wait


def fail_in_the_worker(deployment):
    (request,), _ = deployment.tick("recipe_sensor")
    with pytest.MonkeyPatch.context() as worker:
        worker.delenv("BROKER")
        run = deployment.launch(request.job_name, tags=request.tags)
    assert "BROKER" in run.get_step_failure_events()[0].step_failure_data.error.message
    return run


def test_the_sensor_backs_off_and_then_converges(deployment, wait):
    run = fail_in_the_worker(deployment)
    requests, reason = deployment.tick("recipe_sensor")
    assert not requests
    assert run.run_id in reason

    wait(61)
    fail_in_the_worker(deployment)
    wait(61)
    assert not deployment.tick("recipe_sensor")[0]

    wait(61)
    assert [run.success for run in deployment.tick_and_run("recipe_sensor")] == [True]


@pytest.mark.parametrize("status", ["STARTED", "CANCELING"])
def test_a_killed_run_gives_up_its_place_in_the_queue(deployment, wait, tmp_path, status):
    instance, status = deployment.instance, dg.DagsterRunStatus[status]
    killed = create_run_for_test(instance, status=status, tags={RECIPE_TAG: "recipe"})

    def status_after_a_tick():
        deployment.tick("recipe_sensor")
        return instance.get_run_by_id(killed.run_id).status

    wait(600)
    assert status_after_a_tick() == status
    wait(600)
    with open_pipeline(tmp_path / "recipe.yml").lock("publishing"):  # as a long, quiet step does
        assert status_after_a_tick() == status
    assert status_after_a_tick() == dg.DagsterRunStatus.FAILURE

    wait(61)
    assert [run.success for run in deployment.tick_and_run("recipe_sensor")] == [True]


def test_a_killed_run_of_the_materialize_button_is_failed_too(deployment, wait, tmp_path):
    other = open_pipeline(write_recipe(tmp_path, "file", {"path": "in.json"}, name="other"))
    other.record()

    def started(*names):
        selection = set(map(dg.AssetKey.from_user_string, names))
        status = dg.DagsterRunStatus.STARTED
        return create_run_for_test(deployment.instance, status=status, asset_selection=selection)

    def failed_after_a_tick():
        deployment.tick("recipe_sensor")
        return [deployment.instance.get_run_by_id(run.run_id).is_failure for run in runs]

    runs = [
        started("recipe/topics", "recipe/published"),
        started("recipe/published", "other/published"),
        started("recipe/published", "recipe/a_users_own_asset"),
        started(),
    ]
    wait(1000)
    with other.lock("publishing"):
        assert failed_after_a_tick() == [True, False, False, False]
    assert failed_after_a_tick() == [True, True, False, False]


def test_runs_that_keep_failing_are_trimmed(deployment, wait, monkeypatch):
    monkeypatch.setattr(run_storage, "RUNS_KEPT", 1)
    monkeypatch.setattr(run_storage, "TRIM_IN_BATCHES_OF", 1)
    for _ in range(6):
        fail_in_the_worker(deployment)
        wait(600)
    assert deployment.instance.get_runs_count() <= 4
