"""Reading a workspace, and surviving its faults."""

import threading

import pytest
from urllib3.util import Retry

from metadata_assets.common.report import Report
from metadata_assets.pipeline.planning import find_need
from metadata_assets.sources.lakeflow import polling
from metadata_assets_tests.running import open_pipeline, sync, write_recipe
from metadata_assets_tests.servers.databricks_double import (
    CLIENT_ID,
    CLIENT_SECRET,
    TOKEN,
    UPDATE_MS,
)
from metadata_assets_tests.servers.http_double import Disconnect, Reply
from metadata_assets_tests.sources.lakeflow.samples import (
    Aspects,
    Read,
    from_foreign_catalog,
    gateway,
    pipeline,
    save,
    schema,
    table,
    through_gateway,
)

REMOVING = {"stateful_ingestion": {"enabled": True, "fail_safe_threshold": 100}}


@pytest.fixture(autouse=True)
def no_back_off(monkeypatch):
    monkeypatch.setattr(Retry, "sleep", lambda *_: None)


@pytest.fixture
def recipe(tmp_path, workspace):
    return write_recipe(tmp_path, "lakeflow", workspace.config | REMOVING)


def refuse(workspace, part, status):
    reply = Reply({"error_code": "ERROR", "message": "No."}, status)
    workspace.fault = lambda request: reply if part in request.path else None


def outcomes(aspects):
    events = aspects.values("dataProcessInstanceRunEvent")
    return [(e["result"]["type"], e.get("durationMillis")) for e in events if "result" in e]


def test_every_ingestion_pipeline_is_read_through_pages_and_gateways(workspace):
    gateway_id = workspace.add_pipeline(gateway()).id
    workspace.add_pipeline({"name": "notebooks", "configuration": {"a": "${b}"}})
    for number in range(8):
        workspace.add_pipeline(through_gateway(gateway_id, table(f"T{number}"), name=f"p{number}"))

    read = Read(**workspace.config, pipeline_pattern={"deny": ["p7"]})

    assert read.sources == [f"mssql:Erp.dbo.T{number}" for number in range(7)]
    assert read.flows["p0"]["connection_name"] == "erp"
    assert read.proposals[0].urn == f"urn:li:dataFlow:(databricks,{workspace.named('p0').id},PROD)"
    assert not (read.warnings or read.problems or workspace.writes)
    assert sum("/connections/" in request.path for request in workspace.requests) == 1


def test_combined_cdc_stages_in_a_volume_named_after_the_pipeline(workspace):
    live = workspace.add_pipeline(pipeline())

    volume = Read(**workspace.config).flow["staging_volume"]

    assert volume == f"__databricks_ingestion_gateway_staging_data-{live.id}"


@pytest.mark.parametrize(
    ("kind", "options", "source"),
    [
        ("SNOWFLAKE", {"database": "DB"}, "snowflake:db.dbo.orders"),
        ("BIGQUERY", {"dataProjectId": "project"}, "bigquery:project.dbo.Orders"),
        ("ORACLE", {"service_name": "orcl"}, "oracle:dbo.orders"),
        ("MYSQL", {}, "mysql:dbo.Orders"),
    ],
)
def test_a_foreign_catalog_leads_to_the_system_behind_it(workspace, kind, options, source):
    workspace.connections["far"] = kind
    workspace.catalogs["Erp"] = {"connection_name": "far", "options": options}
    workspace.add_pipeline(from_foreign_catalog())

    assert Read(**workspace.config).sources == [source]


@pytest.mark.parametrize(
    ("configuration", "columns"),
    [
        ({"source_metadata_column": "_meta"}, [("id", "id"), ("Total", "Total"), ("ssn", "ssn")]),
        ({"exclude_columns": ["SSN", "_meta"]}, [("id", "id"), ("Total", "Total")]),
        ({"include_columns": ["ID", "dropped"]}, [("ID", "id")]),
    ],
)
def test_columns_come_from_unity_catalog(workspace, configuration, columns):
    workspace.add_pipeline(pipeline(table(table_configuration=configuration)))
    workspace.add_table(
        "main.raw.orders", ["id", "Total", "ssn", "_meta", "__START_AT", "__END_AT"]
    )

    assert Read(**workspace.config).columns == columns


def test_a_whole_schema_expands_to_the_tables_that_the_pipeline_wrote(workspace):
    history = {"scd_type": "SCD_TYPE_2"}
    live = workspace.add_pipeline(
        pipeline(schema(table_configuration=history), table("Own", source_schema="hr"))
    )
    for name in ("a", "b", "c", "d", "own", f"event_log_{live.id.replace('-', '_')}"):
        workspace.add_table(f"main.raw.{name}", ["id"], live)
    workspace.add_table("main.raw.someone_elses", ["id"])

    read = Read(**workspace.config)

    assert read.sources == [*(f"mssql:Erp.dbo.{name}" for name in "abcd"), "mssql:Erp.hr.Own"]
    assert (read.jobs["d"]["scd_type"], len(read.columns)) == ("SCD_TYPE_2", 5)


def test_schemas_that_share_a_destination_are_not_guessed_at(workspace):
    live = workspace.add_pipeline(pipeline(schema(), schema(source_schema="hr")))
    workspace.add_table("main.raw.a", ["id"], live)

    read = Read(**workspace.config)

    assert not read.edges
    assert "several source schemas share its destination" in read.warnings


def test_a_foreign_schema_is_listed_before_any_update(workspace):
    workspace.add_pipeline(from_foreign_catalog(schema()))
    workspace.add_table("erp.dbo.a", ["id"])

    assert Read(**workspace.config).edges == [("databricks:erp.dbo.a", "databricks:main.raw.a")]


def test_fanned_out_tables_all_come_from_the_topics(workspace):
    workspace.connections["erp"] = "UNKNOWN_CONNECTION_TYPE"
    options = {"kafka_options": {"topics": ["all"]}}
    fanned = schema(fanout_options={"fanout_by": "kind"}, connector_options=options)
    live = workspace.add_pipeline(pipeline(fanned))
    for name in "ab":
        workspace.add_table(f"main.raw.{name}", ["value"], live)

    read = Read(**workspace.config)

    assert read.edges == [("kafka:all", f"databricks:main.raw.{name}") for name in "ab"]
    assert not read.columns


def test_with_files_the_workspace_supplies_what_they_lack(tmp_path, workspace):
    live = workspace.add_pipeline(pipeline(table("Old")))
    workspace.add_pipeline(pipeline(name="not_in_the_file"))
    workspace.add_update(live, "COMPLETED")
    workspace.add_table("main.raw.orders", ["id"])

    read = Read(**workspace.config, path=save(tmp_path, pipeline()))

    assert read.proposals[0].urn == "urn:li:dataFlow:(databricks,erp,PROD)"
    assert (read.sources, read.columns) == (["mssql:Erp.dbo.Orders"], [("id", "id")])
    assert outcomes(read) == [("SUCCESS", UPDATE_MS)]


def test_updates_become_runs_with_their_outcome(workspace):
    live = workspace.add_pipeline(pipeline())
    for state in ("FAILED", "COMPLETED", "FAILED", "CANCELED", "RUNNING"):
        workspace.add_update(live, state, full_refresh=state == "CANCELED")
    del live.events[:2]  # expired

    read = Read(**workspace.config, max_updates=4)

    assert outcomes(read) == [("SUCCESS", None), ("FAILURE", UPDATE_MS), ("SKIPPED", UPDATE_MS)]
    assert read.values("dataProcessInstanceProperties")[2]["customProperties"] == {
        "state": "CANCELED",
        "cause": "JOB_TASK",
        "full_refresh": "true",
    }
    parents = [run["parentTemplate"] for run in read.values("dataProcessInstanceRelationships")]
    assert parents == [read.proposals[0].urn] * 4
    assert not Read(**workspace.config, max_updates=0).values("dataProcessInstanceProperties")


def test_no_update_is_missed_or_logged_twice(tmp_path, workspace):
    recipe = write_recipe(tmp_path, "lakeflow", workspace.config | {"max_updates": 1})
    live = workspace.add_pipeline(pipeline())
    running = workspace.add_update(live, "RUNNING")
    sync(recipe)
    workspace.move(live, running, "FAILED")
    for _ in range(4):
        workspace.add_update(live, "COMPLETED")
    refuse(workspace, "/tables", 500)
    assert sync(recipe).set_aside
    refuse(workspace, "nothing", 500)

    found = outcomes(Aspects(sync(recipe).current()))
    live.events.clear()

    assert [result for result, _ in found] == ["FAILURE"] + ["SUCCESS"] * 4
    assert sync(recipe).logged == 0


def test_oauth_tokens_are_renewed(workspace):
    workspace.add_pipeline(pipeline())
    workspace.token_seconds = 0

    read = Read(workspace_url=workspace.url, client_id=CLIENT_ID, client_secret=CLIENT_SECRET)

    assert list(read.flows) == ["erp"]
    assert len(workspace.tokens) > 2


def test_passing_faults_are_retried(workspace):
    workspace.add_pipeline(pipeline())

    def fault(request):
        turn = len(workspace.requests) % 4
        if turn == 1:
            raise Disconnect
        return {2: Reply({}, 429, {"Retry-After": 1}), 3: Reply(b"busy", 503)}.get(turn)

    workspace.fault = fault

    assert Read(**workspace.config).sources == ["mssql:Erp.dbo.Orders"]


@pytest.mark.parametrize(
    ("part", "status", "message"),
    [
        ("/pipelines", 401, "has not expired"),
        ("/pipelines", 429, "throttling"),
        ("/pipelines/", 403, "Check the permissions"),
        ("/updates", 500, "Run again later"),
        ("/connections", 500, "Run again later"),
        ("/tables", 403, "Grant BROWSE"),
    ],
)
def test_a_failed_read_removes_nothing_and_the_next_converges(
    workspace, recipe, part, status, message
):
    live = workspace.add_pipeline(pipeline(schema()))
    workspace.add_table("main.raw.a", ["id"], live)
    workspace.add_pipeline(from_foreign_catalog(table(destination_schema="b"), name="other"))
    sync(recipe)

    refuse(workspace, part, status)
    failed = sync(recipe)
    assert message in failed.problems + " ".join(record.reason for record in failed.set_aside)
    refuse(workspace, "nothing", status)
    recovered = sync(recipe)

    assert (failed.logged, recovered.logged) == (0, 0)
    assert not (recovered.problems or recovered.set_aside)


def test_a_lost_permission_does_not_erase_lineage(workspace, recipe):
    workspace.catalogs["Erp"] = {"connection_name": "erp", "options": {"database": "Db"}}
    workspace.add_pipeline(from_foreign_catalog(table("A")))
    workspace.add_pipeline(pipeline(name="direct"))
    workspace.add_table("main.raw.orders", ["id"])
    sync(recipe)
    refuse(workspace, "/unity-catalog", 403)

    synced = sync(recipe)

    assert synced.logged == 0
    assert "A permission is missing" in synced.warnings


def test_a_hanging_workspace_and_a_login_page_end_in_a_message(tmp_path, workspace):
    recipe = write_recipe(tmp_path, "lakeflow", workspace.config | {"timeout_seconds": 0.05})
    released = threading.Event()
    workspace.fault = lambda request: released.wait() and None
    assert "no answer in 0.05 s" in sync(recipe).problems
    released.set()

    workspace.fault = lambda request: Reply(b"<html>Sign in</html>")
    recipe = write_recipe(tmp_path, "lakeflow", workspace.config)
    assert "did not answer with JSON" in sync(recipe).problems


def test_a_token_that_the_server_echoes_is_scrubbed(workspace, recipe):
    workspace.fault = lambda request: Reply({"message": f"Bad token {TOKEN}"}, 401)

    assert "Bad token ***" in sync(recipe).problems


def test_check_names_each_missing_permission(workspace, recipe):
    workspace.add_pipeline(pipeline())
    refuse(workspace, "/updates", 403)
    report = Report()

    open_pipeline(recipe).recipe.source.check(report)

    (finding,) = report.failures.values()
    assert "/updates: HTTP 403" in finding.examples[0]


def test_the_sensor_sees_edits_ended_updates_and_deletions(workspace, recipe):
    live, notebooks = workspace.add_pipeline(pipeline()), workspace.add_pipeline({"name": "other"})
    workspace.add_pipeline(pipeline(name="steady"))
    sync(recipe)

    def reason():
        need = find_need(open_pipeline(recipe), {})
        if need.stream:
            sync(recipe)
            assert find_need(open_pipeline(recipe), {}).stream is None
            return need.reason
        return None

    workspace.add_update(notebooks, "COMPLETED")
    update = workspace.add_update(live, "RUNNING")
    assert reason() is None
    workspace.move(live, update, "COMPLETED")
    assert reason() == "An update of erp has ended."
    workspace.edit(live, pipeline(table("New")))
    assert reason() == "The definition of erp has changed."
    workspace.add_pipeline(pipeline(name="second", objects=[]))
    assert reason() == "The pipeline second is new or renamed."
    refuse(workspace, live.id, 403)
    assert reason() == "erp can no longer be read."
    del workspace.pipelines[live.id]
    assert reason() == "A pipeline is gone from the workspace."
    assert len(Aspects(sync(recipe).current()).removed) == 3


def test_the_last_pipeline_is_kept_and_the_summary_says_so(workspace, recipe):
    workspace.add_pipeline(pipeline())
    sync(recipe)
    workspace.pipelines.clear()

    synced = sync(recipe)

    assert not (synced.problems or Aspects(synced.current()).removed)
    assert "so nothing was removed" in synced.warnings


def test_a_poll_that_runs_out_of_time_goes_on_at_the_next_tick(workspace, recipe, monkeypatch):
    monkeypatch.setattr(polling, "BUDGET_SECONDS", 0)
    *_, last = [workspace.add_pipeline(pipeline(name=f"p{number}")) for number in range(7)]
    sync(recipe)
    cursors = {}

    def ticks():
        return [find_need(open_pipeline(recipe), cursors).stream is not None for _ in range(3)]

    assert ticks() == [False, False, False]
    workspace.edit(last, last.spec)
    assert ticks() == [False, False, True]
