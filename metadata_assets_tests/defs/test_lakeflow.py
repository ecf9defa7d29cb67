import dagster as dg
import pytest

from metadata_assets import build_definitions
from metadata_assets.sources.lakeflow import refreshing
from metadata_assets_tests.defs.driving import Deployment
from metadata_assets_tests.running import sync, write_recipe
from metadata_assets_tests.servers.databricks_double import TOKEN
from metadata_assets_tests.servers.http_double import Reply
from metadata_assets_tests.sources.lakeflow.samples import gateway, pipeline, save


@pytest.fixture
def recipe(tmp_path, workspace, monkeypatch):
    monkeypatch.setattr(refreshing, "POLL_SECONDS", 0)
    return lambda **options: write_recipe(tmp_path, "lakeflow", workspace.config | options)


def pipeline_assets(recipe):
    definitions = build_definitions(recipe)
    dg.Definitions.validate_loadable(definitions)
    return {a.key.path[-1]: a for a in definitions.assets if a.key.path[1] == "pipelines"}


def materialize(asset, **config):
    run_config = {"ops": {asset.op.name: {"config": config}}}
    return dg.materialize([asset], run_config=run_config, raise_on_error=False)


def test_assets_are_opt_in_and_loading_never_contacts_the_workspace(tmp_path, workspace, recipe):
    path = save(tmp_path, [gateway(), *(pipeline(name=name) for name in ("erp", "a b", "a-b"))])

    assert not pipeline_assets(recipe(path=path))
    assert len(pipeline_assets(recipe(path=path, pipeline_assets=True))) == 3
    assert list(pipeline_assets(recipe(pipeline_assets=["erp"]))) == ["erp"]
    assert not pipeline_assets(recipe(path="absent.json", pipeline_assets=True))
    assert not workspace.requests


def test_a_workspaces_pipelines_become_assets_after_the_first_run(workspace, recipe):
    for settings in (pipeline(), gateway()):
        workspace.add_pipeline(settings)
    path = recipe(pipeline_assets=True)
    assert not pipeline_assets(path)

    sync(path)

    assert list(pipeline_assets(path)) == ["erp"]


def test_materializing_runs_an_update_and_a_full_refresh_only_if_asked(workspace, recipe):
    live = workspace.add_pipeline(pipeline())
    asset = pipeline_assets(recipe(pipeline_assets=["erp"]))["erp"]

    (event,) = materialize(asset).get_asset_materialization_events()
    assert materialize(asset, full_refresh=True).success

    assert event.materialization.metadata["update id"].value == live.updates[0]["update_id"]
    found = [(update["state"], update["full_refresh"]) for update in live.updates]
    assert found == [("COMPLETED", False), ("COMPLETED", True)]


def test_a_failed_update_fails_the_asset_and_errors_are_scrubbed(workspace, recipe):
    workspace.add_pipeline(pipeline())
    workspace.course = ["FAILED"]
    asset = pipeline_assets(recipe(pipeline_assets=["erp"]))["erp"]

    failed = materialize(asset)
    workspace.fault = lambda request: Reply({"message": f"Bad token {TOKEN}"}, 401)
    refused = materialize(asset)

    assert not (failed.success or refused.success)
    assert "ended as FAILED: Login failed" in str(failed.all_events)
    assert "Bad token ***" in str(refused.all_events)
    assert TOKEN not in str(refused.all_events)


def test_the_sensor_ingests_an_ended_update_and_starts_none(workspace, recipe):
    live = workspace.add_pipeline(pipeline())
    definitions = build_definitions(recipe(pipeline_assets=["erp"]))

    with dg.instance_for_test() as instance:
        deployment = Deployment(definitions, instance)
        assert [run.success for run in deployment.tick_and_run("recipe_sensor")] == [True]
        assert not deployment.tick_and_run("recipe_sensor")
        workspace.add_update(live, "COMPLETED")
        assert [run.success for run in deployment.tick_and_run("recipe_sensor")] == [True]
        assert not deployment.tick_and_run("recipe_sensor")

    assert not workspace.writes
