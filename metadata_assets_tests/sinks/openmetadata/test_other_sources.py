"""Pulsar and Lakeflow end to end, and lineage that three recipes draw together."""

import pytest

from metadata_assets.model.urns import dataset_urn
from metadata_assets.pipeline.verification import verify
from metadata_assets.recipes.loading import load_recipe
from metadata_assets.sinks.openmetadata.fields import walk
from metadata_assets_tests.running import sync, write_recipe
from metadata_assets_tests.sinks.openmetadata.support import assert_settles, edges
from metadata_assets_tests.sources.dbt import samples as dbt
from metadata_assets_tests.sources.lakeflow import samples as lakeflow
from metadata_assets_tests.sources.pulsar import support as topics

REMOVING = {"stateful_ingestion": {"enabled": True}}


def publish(recipe):
    run = sync(recipe)
    assert not (run.problems or run.set_aside)
    assert verify(run.pipeline).matches
    return run


def only(double, collection):
    (entity,) = double.all(collection).values()
    return entity


def field_types(topic):
    return {path: field["dataType"] for path, field in walk(topic["messageSchema"]["schemaFields"])}


def test_a_topic_follows_its_schema_until_it_is_deleted(tmp_path, pulsar, openmetadata):
    buyer = topics.record("Buyer", name="string")
    pulsar.create("shop/eu/orders.v1", topics.record(id="int", buyer=buyer), partitions=3)
    recipe = topics.recipe(tmp_path, pulsar, openmetadata.sink(), **REMOVING)

    publish(recipe)
    topic = only(openmetadata, "topics")
    assert (topic["name"], topic["partitions"]) == ("persistent://shop/eu/orders.v1", 3)
    assert field_types(topic) == {"id": "INT", "buyer": "RECORD", "buyer.name": "STRING"}

    pulsar.upload("shop/eu/orders.v1", topics.record(id="long"))
    publish(recipe)
    assert field_types(only(openmetadata, "topics")) == {"id": "LONG"}

    pulsar.delete("shop/eu/orders.v1")
    publish(recipe)
    assert not openmetadata.all("topics")


def test_a_key_and_a_value_keep_their_like_named_fields(tmp_path, pulsar, openmetadata):
    sides = {"key": topics.record("Key", id="string"), "value": topics.record(id="long")}
    types = {"key.schema.type": "AVRO", "value.schema.type": "AVRO"}
    pulsar.upload(pulsar.create("orders"), sides, "KEY_VALUE", types)

    publish(topics.recipe(tmp_path, pulsar, openmetadata.sink()))

    assert field_types(only(openmetadata, "topics")) == {"key.id": "STRING", "id": "LONG"}


def test_a_pipeline_brings_its_runs_and_lineage(tmp_path, workspace, openmetadata):
    openmetadata.add_table("erp.Erp.dbo.Orders", ["OrderID"], "Mssql")
    openmetadata.add_table("lake.main.raw.orders", ["OrderID"], "UnityCatalog")
    live = workspace.add_pipeline(lakeflow.pipeline(lakeflow.table(), lakeflow.table("Users")))
    workspace.add_table("main.raw.orders", ["OrderID"], live)
    workspace.add_update(live, "FAILED")
    recipe = write_recipe(tmp_path, "lakeflow", workspace.config | REMOVING, openmetadata.sink())

    publish(recipe)
    pipeline = only(openmetadata, "pipelines")
    assert (pipeline["displayName"], len(pipeline["tasks"])) == ("erp", 2)
    statuses = [write.json() for write in openmetadata.writes if write.path.endswith("/status")]
    assert [status["executionStatus"] for status in statuses] == ["Failed"]
    edge = openmetadata.edges()["erp.Erp.dbo.Orders", "lake.main.raw.orders"]
    assert edge["pipeline"]["id"] == pipeline["id"]
    assert edges(openmetadata) == {
        ("Orders", "orders"): {("OrderID", "OrderID")},
        ("Users", "users"): set(),
    }

    workspace.edit(live, lakeflow.pipeline(lakeflow.table()))
    publish(recipe)
    assert list(edges(openmetadata)) == [("Orders", "orders")]
    assert len(only(openmetadata, "pipelines")["tasks"]) == 1


def test_a_second_run_of_pulsar_or_lakeflow_writes_nothing(
    tmp_path, pulsar, workspace, openmetadata
):
    pulsar.create("orders", topics.ORDER, partitions=2)
    pulsar.create("non-persistent://shop/eu/ticks")
    live = workspace.add_pipeline(lakeflow.pipeline(lakeflow.table()))
    workspace.add_update(live, "COMPLETED")
    sink = openmetadata.sink()

    assert_settles(topics.recipe(tmp_path, pulsar, sink), openmetadata)
    assert_settles(write_recipe(tmp_path, "lakeflow", workspace.config, sink, "flow"), openmetadata)


def test_many_table_pairs_take_no_read_for_each_table(tmp_path, openmetadata):
    names = [f"T{number}" for number in range(40)]
    for name in names:
        openmetadata.add_table(f"erp.Erp.dbo.{name.lower()}", ["ID"], "Mssql")
    path = lakeflow.save(tmp_path, lakeflow.pipeline(*map(lakeflow.table, names)))
    config = {"path": path, "connections": lakeflow.MSSQL}
    sink = openmetadata.sink(max_threads=1)

    run = sync(write_recipe(tmp_path, "lakeflow", config, sink))

    assert len(openmetadata.requests) < len(names) + 25  # an edge has no bulk call
    assert set(openmetadata.edges()) == {
        (f"erp.Erp.dbo.t{number}", f"databricks.main.raw.t{number}") for number in range(40)
    }
    assert verify(run.pipeline).matches


def test_a_few_tables_of_a_large_schema_are_read_alone(tmp_path, openmetadata):
    for number in range(50):
        openmetadata.add_table(f"erp.Erp.dbo.T{number}", ["ID"], "Mssql")
    path = lakeflow.save(tmp_path, lakeflow.pipeline(*(lakeflow.table(f"T{n}") for n in range(4))))
    config = {"path": path, "connections": lakeflow.MSSQL}

    publish(write_recipe(tmp_path, "lakeflow", config, openmetadata.sink()))

    listings = [r for r in openmetadata.requests if r.param("databaseSchema") == "erp.Erp.dbo"]
    assert not any(request.param("fields") for request in listings)
    assert len(openmetadata.edges()) == 4


@pytest.mark.parametrize("dbt_first", [False, True])
def test_mixed_case_names_join_from_sql_server_to_dbt(tmp_path, openmetadata, dbt_first):
    openmetadata.add_table("erp.Erp.dbo.SalesOrders", ["OrderID"], "Mssql")
    copied = lakeflow.table(
        "SalesOrders",
        destination_catalog="DB",
        destination_schema="Main",
        table_configuration={"include_columns": ["OrderID"]},
    )
    path = lakeflow.save(tmp_path, lakeflow.pipeline(copied))
    raw = dbt.source("orders", identifier="SalesOrders")
    staged = dbt.model("staged", "select orderid as id from `db`.`main`.`SalesOrders`", [raw])
    (tmp_path / "manifest.json").write_bytes(dbt.manifest(raw, staged, adapter="databricks"))
    (tmp_path / "catalog.json").write_bytes(dbt.catalog((raw, {"OrderID": "int"})))
    artifacts = {f"{name}_path": f"{tmp_path}/{name}.json" for name in ("manifest", "catalog")}
    configs = {
        "lakeflow": {"path": path, "connections": lakeflow.MSSQL},
        "dbt": artifacts | {"target_platform": "databricks"},
    }
    recipes = {k: write_recipe(tmp_path, k, c, openmetadata.sink(), k) for k, c in configs.items()}

    # Column lineage waits for a table's columns, so whichever recipe came first runs again.
    order = ["dbt", "lakeflow", "dbt"] if dbt_first else ["lakeflow", "dbt", "lakeflow"]
    runs = {name: sync(recipes[name]) for name in order}

    (copy,) = dbt.Logged(runs["lakeflow"]).every("dataJobInputOutput")
    source = dbt.Logged(runs["dbt"]).get(dbt.dbt_urn("orders"), "upstreamLineage")
    assert copy["inputDatasets"] == [dataset_urn("mssql", "Erp.dbo.SalesOrders")]
    assert copy["outputDatasets"] == [upstream["dataset"] for upstream in source["upstreams"]]
    written, read = copy["fineGrainedLineages"][0], source["fineGrainedLineages"][0]
    assert written["downstreams"] == read["upstreams"]
    assert edges(openmetadata) == {
        ("SalesOrders", "salesorders"): {("OrderID", "OrderID")},
        ("salesorders", "staged"): {("OrderID", "id")},
    }


def test_verify_forgets_a_source_that_was_renamed(project):
    project.add_tables("orders", "kept")
    project.publish(dbt.source("before", identifier="orders"), dbt.model("kept"))

    run = project.publish(dbt.source("after", identifier="orders"), dbt.model("kept"))

    assert verify(run.pipeline).matches


def test_links_lead_to_a_search_for_the_name(tmp_path):
    sink = ("openmetadata", {"server": "https://ana:secret@meta.example.com/api/v1"})
    link = load_recipe(write_recipe(tmp_path, "file", {"path": "a.json"}, sink)).sink.link

    site = "https://meta.example.com/explore"
    assert link(dataset_urn("mssql", "Erp.dbo.P&L")) == f"{site}/tables?search=P%26L"
    assert link(topics.urn("orders")) == f"{site}/topics?search=orders"
    assert link(dbt.dbt_urn("ephemeral")) is link("urn:li:chart:(looker,1)") is None
