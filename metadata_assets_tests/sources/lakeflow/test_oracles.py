"""Our models, requests and aspects against Databricks's and DataHub's own."""

import dataclasses
import json

import pytest

from metadata_assets.common.report import Report
from metadata_assets.sources.lakeflow import definition, objects, refreshing, table_configuration
from metadata_assets.sources.lakeflow.config import LakeflowConfig
from metadata_assets.sources.lakeflow.deploying import Deployer
from metadata_assets.sources.lakeflow.parsing import known_keys
from metadata_assets_tests.peer.asking import ask_datahub
from metadata_assets_tests.running import sync, write_recipe
from metadata_assets_tests.sources.lakeflow.samples import (
    Read,
    bundle,
    from_foreign_catalog,
    gateway,
    pipeline,
    report,
    save,
    schema,
    table,
    through_gateway,
)

SDK_MODELS = {
    "AutoFullRefreshPolicy": table_configuration.AutoFullRefreshPolicy,
    "ConnectorOptions": objects.ConnectorOptions,
    "DataStagingOptions": definition.StagingOptions,
    "IngestionConfig": objects.IngestionObject,
    "IngestionGatewayPipelineDefinition": definition.GatewayDefinition,
    "IngestionPipelineDefinition": definition.IngestionDefinition,
    "KafkaOptions": objects.KafkaOptions,
    "OperationTimeWindow": definition.RefreshWindow,
    "ReportSpec": objects.ReportSpec,
    "SchemaSpec": objects.SchemaSpec,
    "SourceConfig": definition.SourceConfiguration,
    "TableSpec": objects.TableSpec,
    "TableSpecificConfig": table_configuration.TableConfiguration,
}


def declared(hour):
    configuration = {"scd_type": "scd_type_2", "include_columns": "id", "primary_keys": ["id"]}
    return bundle(
        gw=gateway(source_type="SQLSERVER"),
        cdc=through_gateway(
            "${resources.pipelines.gw.id}",
            table(table_configuration=configuration),
            schema(destination_schema="all"),
            full_refresh_window={"start_hour": str(hour), "days_of_week": ["sunday"]},
        )
        | {"permissions": [{"level": "CAN_VIEW", "group_name": "users"}]},
        foreign=from_foreign_catalog(table("Far"), name="foreign"),
        workday=pipeline(report(), name="workday", connector_type=None),
    )


@pytest.fixture
def exercised(tmp_path, workspace, monkeypatch):
    """A workspace that has answered every kind of request that we make."""
    monkeypatch.setattr(refreshing, "POLL_SECONDS", 0)
    workspace.catalogs["Erp"] = {"connection_name": "erp", "options": {"database": "Db"}}
    workspace.add_table("main.raw.orders", ["id"])
    for hour in (1, 2):
        config = LakeflowConfig(path=save(tmp_path, declared(hour)), **workspace.config)
        deployer = Deployer(config, Report())
        list(deployer.apply(deployer.plan()))
    workspace.add_update(workspace.named("erp"), "FAILED")
    refreshing.refresh(config, "erp", lambda _: None, tables=["orders"])
    return workspace


def test_our_models_have_the_sdks_fields():
    from databricks.sdk.service import pipelines

    for name, model in SDK_MODELS.items():
        theirs = {field.name for field in dataclasses.fields(getattr(pipelines, name))}
        assert known_keys(model) == theirs


def test_the_doubles_replies_round_trip_through_the_sdk(exercised):
    from databricks.sdk.service import catalog, iam, pipelines

    Read(**exercised.config)
    models = {
        "me": iam.User,
        "list_pipelines": pipelines.ListPipelinesResponse,
        "get_pipeline": pipelines.GetPipelineResponse,
        "create_pipeline": pipelines.CreatePipelineResponse,
        "replace_pipeline": pipelines.EditPipelineResponse,
        "start_update": pipelines.StartUpdateResponse,
        "list_updates": pipelines.ListUpdatesResponse,
        "get_update": pipelines.GetUpdateResponse,
        "list_events": pipelines.ListPipelineEventsResponse,
        "get_connection": catalog.ConnectionInfo,
        "get_catalog": catalog.CatalogInfo,
        "list_tables": catalog.ListTablesResponse,
    }

    assert {name for name, _ in exercised.replies} == models.keys()
    for name, body in exercised.replies:
        assert models[name].from_dict(body).as_dict() == body


def test_our_writes_are_what_the_sdk_would_send(exercised):
    from databricks.sdk.service import pipelines

    class Recorder:
        """Stands in for the SDK's HTTP client."""

        class _cfg:  # noqa: N801
            workspace_id = None

        def do(self, method, path, body, **_):
            self.sent = method, path, body
            return {}

    recorder = Recorder()
    api = pipelines.PipelinesAPI(recorder)
    for request in exercised.writes:
        body, (pipeline_id, *_) = request.json(), request.path.split("/")[4:] or [None]
        typed = pipelines.PipelineSpec.from_dict(body).as_shallow_dict()
        if request.path.endswith("/updates"):
            cause = pipelines.StartUpdateCause(body["cause"])
            api.start_update(pipeline_id, **body | {"cause": cause})
        elif request.method == "PUT":
            api.update(pipeline_id, **body | typed)
        else:
            api.create(**body | typed)
        assert recorder.sent == (request.method, request.path, body)
    assert [request.method for request in exercised.writes] == ["POST"] * 4 + ["PUT", "POST"]


@pytest.mark.slow
def test_datahubs_own_classes_accept_every_aspect(exercised):
    proposals = Read(**exercised.config, platform_instance="west").proposals
    runs = [p for p in proposals if p.aspect == "dataProcessInstanceProperties"]
    keys = [
        {"id": json.loads(run.value)["name"], "orchestrator": "databricks", "cluster": "PROD"}
        for run in runs
    ]

    answers = ask_datahub(is_valid=[proposal[:3] for proposal in proposals], run_urn=keys)

    assert answers == {"is_valid": [True] * len(proposals), "run_urn": [run.urn for run in runs]}
    assert {"dataJobInputOutput", "dataProcessInstanceRunEvent"} <= {p.aspect for p in proposals}


def test_a_datahub_takes_everything_once(tmp_path, exercised, datahub):
    recipe = write_recipe(tmp_path, "lakeflow", exercised.config, datahub.sink)

    first, second = sync(recipe), sync(recipe)

    assert not (first.problems or first.set_aside)
    assert (first.sent, second.sent) == (first.logged, 0)
    assert first.sent > 20
