"""Faults reported against OpenMetadata's own dbt connector, by the number of each report."""

import pytest

from metadata_assets_tests.running import sync
from metadata_assets_tests.servers.dbt_cloud_double import ACCOUNT, ERROR, TOKEN
from metadata_assets_tests.sinks.openmetadata.support import (
    CASES,
    column,
    edges,
    fqn,
    save_workflow,
    tags,
    workflow,
)
from metadata_assets_tests.sources.dbt.samples import check, manifest, model, results

ORDERS = model("orders", columns=["id"])
UNIQUE = check("unique", ORDERS)
CASE = f"{fqn('orders')}.id.unique_orders_id"
LATER = "2025-03-02T12:00:00Z"


def statuses(double):
    return [result["testCaseStatus"] for result in double.results(CASE)]


def step(run_results):
    return {"manifest.json": manifest(ORDERS, UNIQUE), "run_results.json": run_results}


@pytest.fixture
def cloud_workflow(project, dbt_cloud):
    project.add_tables("orders")
    location = {
        "dbtConfigType": "cloud",
        "dbtCloudUrl": dbt_cloud.url,
        "dbtCloudAuthToken": TOKEN,
        "dbtCloudAccountId": str(ACCOUNT),
    }
    return save_workflow(project.folder, workflow(project.double.url, location))


def test_17403_keys_that_dbt_adds_are_ignored(project):
    project.add_tables("orders")

    project.publish(ORDERS | {"added_in_a_later_dbt": {"a": 1}, "description": "Orders"})

    assert project.table("orders")["description"] == "Orders"


def test_18300_the_failures_of_the_newest_cloud_run_appear(cloud_workflow, dbt_cloud, openmetadata):
    dbt_cloud.add_run(step(results((UNIQUE, "pass"))))
    dbt_cloud.add_run(step(results((UNIQUE, "fail"), at=LATER)), status=ERROR)

    assert not sync(cloud_workflow).problems
    assert statuses(openmetadata)[-1] == "Failed"


def test_a_cloud_job_that_ends_with_docs_hides_no_warning(cloud_workflow, dbt_cloud, openmetadata):
    docs = results((UNIQUE, "success"), which="generate", at=LATER)
    dbt_cloud.add_run(step(results((UNIQUE, "warn"))), step(docs))

    assert not sync(cloud_workflow).problems
    assert statuses(openmetadata) == ["Aborted"]


def test_26785_a_test_that_was_only_compiled_has_no_result(project, openmetadata):
    project.add_tables("orders")

    project.publish(ORDERS, UNIQUE, results=results((UNIQUE, "success"), which="generate"))

    assert list(openmetadata.all(CASES)) == [CASE]
    assert not statuses(openmetadata)


def test_31682_a_pass_without_a_message_is_a_success(project, openmetadata):
    project.add_tables("orders")

    project.publish(ORDERS, UNIQUE, results=results((UNIQUE, "pass"), message=None))

    assert statuses(openmetadata) == ["Success"]


def test_8455_the_manifest_alone_suffices(project, openmetadata):
    project.add_tables("orders")

    project.publish(ORDERS, UNIQUE)

    assert list(openmetadata.all(CASES)) == [CASE]


def test_8048_upper_case_names_are_found(project, openmetadata):
    openmetadata.page_size = 1
    for name in ("A", "ORDERS", "Z"):
        openmetadata.add_table(f"warehouse.DB.MAIN.{name}", ["ID"])

    project.publish(model("orders", columns=[{"name": "id", "description": "The key"}]))

    assert column(openmetadata.table("warehouse.DB.MAIN.ORDERS"), "ID")["description"] == "The key"


def test_the_exact_spelling_wins_where_case_tells_tables_apart(project):
    project.add_tables("ORDERS", "Orders", "orders")

    project.publish(model("Orders"))

    assert [
        name for name in ("ORDERS", "Orders", "orders") if "dataModel" in project.table(name)
    ] == ["Orders"]


def test_24636_a_test_links_to_the_column_as_it_is_stored(project, openmetadata):
    project.add_tables("orders", columns=["OrderId"])

    project.publish(ORDERS, check("unique", ORDERS, column="`orderid`"))

    (case,) = openmetadata.all(CASES).values()
    assert case["entityLink"] == f"<#E::table::{fqn('orders')}::columns::OrderId>"


def test_26737_a_tag_removed_in_dbt_goes_and_a_persons_stays(project, openmetadata):
    project.add_tables("orders")
    project.publish(model("orders", tags=["a", "b"], columns=[{"name": "id", "tags": ["a"]}]))
    openmetadata.tag_by_hand(fqn("orders"), "PII.Sensitive")

    project.publish(ORDERS)

    assert tags(project.table("orders")) == {"PII.Sensitive"}
    assert not tags(column(project.table("orders"), "id"))


def test_a_test_of_two_models_sits_on_the_tested_one(project, openmetadata):
    project.add_tables("orders", "zones")
    zones = model("zones")

    project.publish(ORDERS, zones, check("relationships", zones, ORDERS))

    assert list(openmetadata.all(CASES)) == [f"{fqn('orders')}.id.relationships_orders_id"]


def test_15062_column_lineage_joins_an_edges_pipeline(project, openmetadata):
    project.add_tables("orders", "totals")
    openmetadata.add("services/pipelineServices", "airflow", serviceType="Airflow")
    nightly = openmetadata.add("pipelines", "nightly", service="airflow")
    details = {"source": "PipelineLineage", "pipeline": {"id": nightly["id"], "type": "pipeline"}}
    openmetadata.store.put_edge(project.table("orders"), project.table("totals"), details)

    project.publish(ORDERS, model("totals", "select id from db.main.orders", [ORDERS]))

    assert edges(openmetadata) == {("orders", "totals"): {("id", "id")}}
    assert openmetadata.edges()[fqn("orders"), fqn("totals")]["pipeline"]["name"] == "nightly"
