"""DataHub's entities, Pulsar's topics and Lakeflow's pipelines, created in OpenMetadata."""

import pytest

from metadata_assets.pipeline.verification import verify
from metadata_assets.sinks.openmetadata import publication
from metadata_assets_tests.running import sync, write_recipe
from metadata_assets_tests.sinks.openmetadata.support import (
    column,
    edges,
    owners,
    records,
    schema,
    table_urn,
    tags,
    upstreams,
)
from metadata_assets_tests.sources.lakeflow import samples as lakeflow
from metadata_assets_tests.sources.pulsar import support as pulsar_support

ORDERS, RAW = table_urn("orders"), table_urn("raw")
ORDERS_FQN = "postgres.db.main.orders"
FLOW = "urn:li:dataFlow:(airflow,nightly,prod)"


def copies_id(start, end):
    pair = {
        "upstreamType": "FIELD_SET",
        "downstreamType": "FIELD",
        "upstreams": [f"urn:li:schemaField:({start},id)"],
        "downstreams": [f"urn:li:schemaField:({end},id)"],
    }
    return upstreams(start) | {"fineGrainedLineages": [pair]}


def job(name, inputs=(), outputs=(), removed=False, **lineage):
    lineage |= {"inputDatasets": inputs, "outputDatasets": outputs}
    urn = f"urn:li:dataJob:({FLOW},{name})"
    return records(urn, dataJobInputOutput=lineage, status={"removed": removed})


def test_columns_get_types_that_the_server_takes(copy, openmetadata):
    fields = schema(
        ("a", "INTEGER", "Number"),
        ("b", "character varying(20)", "String"),
        ("c", "varchar", "String"),
        ("d", "NUMERIC(10, 2)", "Number"),
        ("e", "NUMBER(2,5)", "Number"),
        ("f", "array<int>", "Array"),
        ("[version=2.0].[type=struct].[type=struct].g", "struct<h:int>", "Record"),
        ("[version=2.0].[type=struct].[type=struct].g.[type=int].h", "int", "Number"),
        ("no.parent", "", "Null"),
        ('x::"y"', "text", "String"),
    )

    assert not copy(records(ORDERS, schemaMetadata=fields)).set_aside

    table = openmetadata.table(ORDERS_FQN)
    assert [c["dataType"] for c in table["columns"]] == [
        *("INT", "VARCHAR", "VARCHAR", "NUMERIC", "NUMBER", "ARRAY", "STRUCT", "UNKNOWN", "TEXT")
    ]
    assert (column(table, "b")["dataLength"], column(table, "d")["scale"]) == (20, 2)
    assert column(table, "g")["children"][0]["fullyQualifiedName"] == f"{ORDERS_FQN}.g.h"


@pytest.mark.parametrize(
    ("urn", "options", "fqn"),
    [
        (table_urn("shop.orders", "mysql"), {}, "mysql.default.shop.orders"),
        (
            table_urn("orders", env="DEV"),
            {"services": {"postgres": "pg"}},
            "postgres_dev.db.main.orders",
        ),
        (table_urn("eu.db.main.orders"), {}, 'postgres."eu.db".main.orders'),
        (table_urn("eu.db.main.orders"), {"services": {"postgres.eu": "pg"}}, "pg.db.main.orders"),
        (table_urn("bucket/a/b.csv", "s3"), {}, 's3.default.bucket."a/b.csv"'),
        (table_urn("db.main.50% #größe?"), {}, "postgres.db.main.50% #größe?"),
    ],
)
def test_where_a_dataset_goes(copy, openmetadata, urn, options, fqn):
    run = copy(records(urn, status={"removed": False}), **options)

    assert list(openmetadata.all("tables")) == [fqn]
    assert verify(run.pipeline).matches


def test_a_connectors_table_is_enriched_and_never_reshaped_or_deleted(copy, openmetadata):
    openmetadata.add_table("pg.DB.MAIN.ORDERS", ["ID", "EXTRA"])
    edited = {"editableSchemaFieldInfo": [{"fieldPath": "id", "description": "The key"}]}
    orders = records(ORDERS, schemaMetadata=schema("id", "gone"), editableSchemaMetadata=edited)

    copy(orders)

    ((name, table),) = openmetadata.all("tables").items()
    described = [(c["name"], c.get("description")) for c in table["columns"]]
    assert described == [("ID", "The key"), ("EXTRA", None)]
    assert "connection" in openmetadata.all("services/databaseServices")["pg"]

    copy(orders, records(ORDERS, status={"removed": True}))
    assert list(openmetadata.all("tables")) == [name]


def test_what_a_connector_had_already_said_outlives_our_removal(copy, openmetadata):
    openmetadata.add_table("pg.db.main.orders", ["id"], description="Orders", tableType="Regular")
    said = {"datasetProperties": {"description": "Orders"}, "subTypes": {"typeNames": ["Table"]}}

    for removed in (False, True):
        copy(records(ORDERS, **said, status={"removed": removed}))

    table = openmetadata.table("pg.db.main.orders")
    assert (table["description"], table["tableType"]) == ("Orders", "Regular")


def test_our_table_follows_its_schema_and_keeps_what_people_added(copy, openmetadata):
    copy(records(ORDERS, schemaMetadata=schema("id", "old")))
    openmetadata.edit(ORDERS_FQN, "/columns/0/description", "By hand")

    copy(records(ORDERS, schemaMetadata=schema("new", ("id", "bigint", "Number"))))

    columns = openmetadata.table(ORDERS_FQN)["columns"]
    assert [(c["name"], c["dataType"], c.get("description")) for c in columns] == [
        ("new", "TEXT", None),
        ("id", "BIGINT", "By hand"),
    ]


def test_our_table_is_soft_deleted_and_comes_back_with_its_lineage(copy, openmetadata):
    orders = records(ORDERS, upstreamLineage=upstreams(RAW))
    for removed in (False, True, False):
        copy(orders, records(RAW, status={"removed": removed}))
        assert openmetadata.table("postgres.db.main.raw")["deleted"] == removed

    assert set(edges(openmetadata)) == {("raw", "orders")}


def test_an_edge_gets_its_columns_when_its_other_end_arrives(copy, openmetadata):
    orders = records(ORDERS, schemaMetadata=schema("id"), upstreamLineage=copies_id(RAW, ORDERS))
    assert "Column lineage waits" in copy(orders).warnings
    assert edges(openmetadata) == {("raw", "orders"): set()}

    copy(orders, records(RAW, schemaMetadata=schema("id")))

    assert edges(openmetadata) == {("raw", "orders"): {("id", "id")}}


def test_the_result_does_not_depend_on_where_slices_end(copy, openmetadata, monkeypatch):
    monkeypatch.setattr(publication, "SLICE_ROWS", 1)
    node = table_urn("orders", "dbt")

    run = copy(
        records(node, upstreamLineage=copies_id(RAW, node), schemaMetadata=schema("id")),
        records(RAW, schemaMetadata=schema("id")),
        records(ORDERS, upstreamLineage=upstreams(node)),
    )

    assert edges(openmetadata) == {("raw", "orders"): {("id", "id")}}
    assert set(openmetadata.all("tables")) == {ORDERS_FQN, "postgres.db.main.raw"}
    assert verify(run.pipeline).matches


def test_tags_terms_domains_and_owners_are_created(copy, openmetadata):
    orders = records(
        ORDERS,
        globalTags={"tags": [{"tag": "urn:li:tag:v1.0"}, {"tag": "urn:li:tag:Tier.Tier1"}]},
        glossaryTerms={"terms": [{"urn": "urn:li:glossaryTerm:1a2b"}]},
        domains={"domains": ["urn:li:domain:sales"]},
        ownership={"owners": [{"owner": "urn:li:corpuser:ann", "type": "DATAOWNER"}]},
    )
    term = records("urn:li:glossaryTerm:1a2b", glossaryTermInfo={"name": "Order", "definition": ""})
    assert "No such owner" in copy(orders).warnings

    copy(orders, term, records("urn:li:corpuser:ann", corpUserInfo={"email": "a@example.com"}))

    table = openmetadata.table(ORDERS_FQN)
    assert tags(table) == {'DataHub."v1.0"', "Tier.Tier1", "DataHub.1a2b"}
    assert (owners(table), table["domains"][0]["name"]) == ({"ann"}, "sales")
    assert openmetadata.all("glossaryTerms")["DataHub.1a2b"]["displayName"] == "Order"


def test_jobs_are_tasks_whose_pipeline_sits_on_their_edges(copy, openmetadata):
    load = job("load", [RAW], [ORDERS])
    audit = job("audit", [ORDERS], inputDatajobs=[f"urn:li:dataJob:({FLOW},load)"])

    copy(load, audit)

    tasks = openmetadata.all("pipelines")["airflow.nightly"]["tasks"]
    assert {task["name"]: task.get("downstreamTasks") for task in tasks} == {
        "audit": None,
        "load": ["audit"],
    }
    assert set(edges(openmetadata)) == {("raw", "orders"), ("orders", "nightly")}
    assert openmetadata.edges()["postgres.db.main.raw", ORDERS_FQN]["pipeline"]["name"] == "nightly"

    copy(job("load", [RAW], [table_urn("other")]), job("audit", [ORDERS], removed=True))
    assert set(edges(openmetadata)) == {("raw", "other")}


def test_patches_add_up(copy, openmetadata):
    def tag(op, name):
        urn = f"urn:li:tag:{name}"
        return records(
            ORDERS, "PATCH", globalTags=[{"op": op, "path": f"/tags/{urn}", "value": {"tag": urn}}]
        )

    whole = records(ORDERS, globalTags={"tags": [{"tag": "urn:li:tag:a"}, {"tag": "urn:li:tag:b"}]})
    copy(whole, tag("add", "c"), tag("remove", "a"))

    assert tags(openmetadata.table(ORDERS_FQN)) == {"DataHub.b", "DataHub.c"}


def test_deletions_in_a_file_remove_an_aspect_or_the_entity(copy, openmetadata):
    tagged = records(
        ORDERS, globalTags={"tags": [{"tag": "urn:li:tag:a"}]}, subTypes={"typeNames": []}
    )
    copy(tagged)

    assert not copy(records(ORDERS, "DELETE", globalTags={})).set_aside
    assert not tags(openmetadata.table(ORDERS_FQN))

    copy(records(ORDERS, "DELETE", datasetKey={}))
    assert not openmetadata.all("tables")

    copy(tagged)
    assert tags(openmetadata.all("tables")[ORDERS_FQN]) == {"DataHub.a"}


def test_what_has_no_counterpart_is_counted_by_type(copy, openmetadata):
    run = copy(
        records("urn:li:chart:(looker,1)", status={"removed": False}, globalTags={"tags": []}),
        records(table_urn("explore", "looker"), status={"removed": False}),
        records(ORDERS, institutionalMemory={"elements": []}),
    )

    assert run.publishing.report.notes == {
        "aspects of entities with no counterpart": "chart 2, looker dataset 1",
        "other aspects with no counterpart": "institutionalMemory 1",
    }
    assert not run.set_aside


def test_pulsar_topics_have_their_schema_fields(tmp_path, pulsar, openmetadata):
    address = pulsar_support.record("Address", city="string")
    pulsar.create("orders", pulsar_support.record(id="long", address=address), partitions=3)
    pulsar.create("bare")
    recipe = pulsar_support.recipe(tmp_path, pulsar, openmetadata.sink())

    run = sync(recipe)

    topics = {t["name"].rpartition("/")[2]: t for t in openmetadata.all("topics").values()}
    assert (topics["orders"]["partitions"], topics["bare"]["partitions"]) == (3, 1)
    stored = topics["orders"]["messageSchema"]
    assert stored["schemaType"] == "Avro"
    assert [(f["name"], f["dataType"]) for f in stored["schemaFields"]] == [
        ("id", "LONG"),
        ("address", "RECORD"),
    ]
    assert stored["schemaFields"][1]["children"][0]["name"] == "city"
    assert verify(run.pipeline).matches

    pulsar.upload("orders", pulsar_support.record(id="long"))
    sync(recipe)
    stored = openmetadata.all("topics")[topics["orders"]["fullyQualifiedName"]]["messageSchema"]
    assert [field["name"] for field in stored["schemaFields"]] == ["id"]
    assert "address" not in stored["schemaText"]


def test_lakeflow_pipelines_have_lineage_and_run_status(tmp_path, workspace, openmetadata):
    openmetadata.add_table("erp.Erp.dbo.Orders", ["id"], "Mssql")
    openmetadata.add_table("unity.main.raw.orders", ["id"], "UnityCatalog")
    live = workspace.add_pipeline(lakeflow.pipeline())
    workspace.add_table("main.raw.orders", ["id"])
    workspace.add_update(live, "COMPLETED")
    running = workspace.add_update(live, "RUNNING")
    recipe = write_recipe(tmp_path, "lakeflow", workspace.config, openmetadata.sink())

    def statuses():
        assert not sync(recipe).problems
        (name,) = openmetadata.all("pipelines")
        return [status["executionStatus"] for status in openmetadata.results(name)]

    assert statuses() == ["Successful", "Pending"]
    workspace.move(live, running, "FAILED")
    assert statuses() == ["Successful", "Failed"]
    assert edges(openmetadata) == {("Orders", "orders"): {("id", "id")}}
    assert len(openmetadata.all("tables")) == 2
