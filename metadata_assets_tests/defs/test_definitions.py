import json

import dagster as dg
import pytest

from metadata_assets import build_definitions
from metadata_assets.defs import run_storage
from metadata_assets.defs.catch_up import catch_up
from metadata_assets.defs.instance import open_instance
from metadata_assets_tests.defs.driving import Deployment
from metadata_assets_tests.running import open_pipeline, write_recipe


def write_tags(folder, *names):
    records = [
        {
            "entityUrn": f"urn:li:tag:{name}",
            "aspectName": "status",
            "aspect": {"json": {"removed": False}},
        }
        for name in names
    ]
    (folder / "in.json").write_text(json.dumps(records))


@pytest.fixture
def deploy(tmp_path):
    write_tags(tmp_path, "a", "b")
    with open_instance() as instance:

        def deploy(sink=None, **top_level):
            sink = sink or ("file", {"filename": str(tmp_path / "out.json")})
            write_recipe(tmp_path, "file", {"path": "in.json"}, sink, name="r", **top_level)
            return Deployment(build_definitions(tmp_path), instance)

        yield deploy


def published(tmp_path):
    return [item["entityUrn"][-1] for item in json.loads((tmp_path / "out.json").read_text())]


def metadata(result, node):
    (materialization,) = result.asset_materializations_for_node(node)
    return {name: entry.value for name, entry in materialization.metadata.items()}


def test_a_folder_loads_although_one_recipe_is_broken(deploy, tmp_path):
    (tmp_path / "bad.yml").write_text("source: {type: file, config: {pth: x}}")
    (tmp_path / "cron.yml").write_text(
        "source: {type: file, config: {path: x}}\nschedule: 99 * * * *"
    )
    definitions = deploy().definitions
    dg.Definitions.validate_loadable(definitions)
    specs = {s.key.to_user_string(): s for s in definitions.resolve_all_asset_specs()}
    assert {"r/aspects", "r/published", "r/destination", "cron_yml/broken_recipe"} <= specs.keys()
    assert "Did you mean" in specs["bad_yml/broken_recipe"].description


def test_the_sensor_launches_one_run_for_each_change(deploy, tmp_path):
    deployment = deploy()
    (first,) = deployment.tick_and_run("r_sensor")
    assert metadata(first, "r__aspects")["aspects logged in this run"] == 2
    assert "| tag | 2 |" in metadata(first, "r__aspects")["by entity type"]
    assert deployment.tick("r_sensor") == ([], "The files are unchanged.")

    write_tags(tmp_path, "a", "b", "c")
    (second,) = deployment.tick_and_run("r_sensor")
    assert metadata(second, "r__published")["aspects sent in this run"] == 1
    assert (published(tmp_path), deployment.tick_and_run("r_sensor")) == (list("abc"), [])


def test_a_row_set_aside_fails_the_check_and_is_named(deploy, tmp_path):
    (tmp_path / "in.json").write_text('[{"entityUrn": "*x*"}]')
    (run,) = deploy().tick_and_run("r_sensor")
    checks = {check.check_name: check for check in run.get_asset_check_evaluations()}
    assert not checks["all_delivered"].passed
    assert "record 1" in checks["all_delivered"].metadata["reasons"].value


def test_a_remote_destination_waits_for_a_first_run(deploy, datahub):
    sink = ("datahub-rest", {"server": datahub.url})
    deployment = deploy(sink)
    sensor = deployment.definitions.resolve_sensor_def("r_sensor")
    assert sensor.default_status == dg.DefaultSensorStatus.STOPPED
    assert deployment.tick("r_standby") == ([], "The partitions are ready to materialize.")
    assert datahub.requests == []

    keys = deployment.instance.get_dynamic_partitions("r_aspects")
    assert deployment.launch("r_aspects_job", keys * 2).success
    assert ("urn:li:tag:a", "status") in datahub.aspects
    sensor = deploy(sink).definitions.resolve_sensor_def("r_sensor")
    assert sensor.default_status == dg.DefaultSensorStatus.RUNNING


def test_the_launchpad_offers_a_dry_run_filters_and_a_resend(deploy, tmp_path):
    deployment = deploy(schedule="0 6 * * *")
    deployment.tick("r_standby")
    keys = deployment.instance.get_dynamic_partitions("r_aspects") * 2

    dry = deployment.launch("r_aspects_job", keys, config={"r__aspects": {"dry_run": True}})
    (observation,) = dry.asset_observations_for_node("r__aspects")
    assert observation.metadata["aspects that would be sent in this run"].value == 2
    assert (dry.get_asset_materialization_events(), (tmp_path / "out.json").exists()) == ([], False)

    deployment.launch("r_aspects_job", keys, config={"r__aspects": {"deny_urns": [".*:a"]}})
    assert published(tmp_path) == ["b"]
    again = deployment.launch("r_publish_job", config={"r__published": {"resend": True}})
    assert metadata(again, "r__published")["aspects sent in this run"] == 1


def test_a_schedule_takes_the_sensors_place(deploy, tmp_path):
    deployment = deploy(schedule={"cron": "0 6 * * *", "timezone": "Europe/Paris"})
    schedule = deployment.definitions.resolve_schedule_def("r_schedule")
    assert (schedule.cron_schedule, schedule.execution_timezone, schedule.default_status.name) == (
        "0 6 * * *",
        "Europe/Paris",
        "RUNNING",
    )
    assert deployment.definitions.resolve_sensor_def("r_sensor").default_status.name == "STOPPED"
    (request,) = schedule.evaluate_tick(dg.build_schedule_context(deployment.instance)).run_requests
    assert deployment.launch("r_scheduled_job", tags=request.tags).success
    assert published(tmp_path) == ["a", "b"]


def test_verify_runs_as_a_check(deploy, tmp_path):
    deployment = deploy()
    deployment.tick_and_run("r_sensor")
    write_tags(tmp_path, "a", "b", "c")
    job = dg.define_asset_job("v", dg.AssetSelection.checks_for_assets(["r", "destination"]))
    deployment.definitions = dg.Definitions.merge(
        deployment.definitions, dg.Definitions(jobs=[job])
    )
    (check,) = deployment.launch("v").get_asset_check_evaluations()
    assert not check.passed
    assert "| missing | tag | status | 1 |" in check.metadata["differences"].value


def test_old_runs_are_deleted_with_their_files(deploy, tmp_path, home, monkeypatch):
    monkeypatch.setattr(run_storage, "RUNS_KEPT", 2)
    monkeypatch.setattr(run_storage, "TRIM_IN_BATCHES_OF", 1)
    instance = deploy().instance
    for _ in range(7):
        catch_up(instance, open_pipeline(tmp_path / "r.yml"))
    run_files = list((home / "dagster" / "history" / "runs").glob("*-*.db"))
    assert len(run_files) == instance.get_runs_count() <= 3
    assert instance.get_materialized_partitions(dg.AssetKey(["r", "aspects"]))
