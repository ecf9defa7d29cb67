"""URNs, and the lineage that a file alone gives."""

import pytest

from metadata_assets.model import urns
from metadata_assets_tests.running import sync, write_recipe
from metadata_assets_tests.sources.lakeflow.samples import (
    EXAMPLE,
    MSSQL,
    Aspects,
    Read,
    from_foreign_catalog,
    pipeline,
    read_file,
    report,
    save,
    schema,
    table,
    through_gateway,
)

WITH_ID = {"include_columns": ["Id"]}


def test_the_example_feeds_the_dbt_projects_sources():
    synced = sync(EXAMPLE)
    aspects = Aspects(synced.current())

    assert not (synced.problems or synced.warnings or synced.set_aside)
    assert aspects.edges == [
        (f"mssql:shopdb.dbo.{name}", f"databricks:shop.raw.{name}")
        for name in ("customers", "orders", "payments")
    ]
    assert ("country", "country") in aspects.columns
    assert ("email", "email") not in aspects.columns
    assert sync(EXAMPLE).logged == 0


@pytest.mark.parametrize(
    ("override", "source", "column"),
    [
        ({"platform": "mssql"}, "mssql:Erp.dbo.Orders", "Id"),
        ({"platform": "SQLSERVER"}, "mssql:Erp.dbo.Orders", "Id"),
        ({"platform": "postgresql"}, "postgres:Erp.dbo.Orders", "Id"),
        ({"platform": "mysql"}, "mysql:dbo.Orders", "Id"),
        ({"platform": "mysql", "database": "shop"}, "mysql:shop.Orders", "Id"),
        ({"platform": "oracle"}, "oracle:dbo.orders", "id"),
        ({"platform": "oracle", "database": "PDB"}, "oracle:pdb.dbo.orders", "id"),
        ({"platform": "snowflake"}, "snowflake:erp.dbo.orders", "id"),
        ({"platform": "salesforce"}, "salesforce:Orders", "Id"),
        ({"platform": "mssql", "convert_urns_to_lowercase": True}, "mssql:erp.dbo.orders", "Id"),
        (
            {"platform": "mssql", "convert_column_urns_to_lowercase": True},
            "mssql:Erp.dbo.Orders",
            "id",
        ),
        (
            {"platform": "mssql", "platform_instance": "EU", "env": "qa", "database": "Live"},
            "mssql:EU.Live.dbo.Orders@QA",
            "Id",
        ),
    ],
)
def test_sources_are_named_as_their_own_connectors_name_them(tmp_path, override, source, column):
    document = pipeline(table(table_configuration=WITH_ID))

    read = read_file(tmp_path, document, connections={"ERP": override})

    assert read.edges == [(source, "databricks:main.raw.orders")]
    assert read.columns == [(column, "Id")]


def test_env_and_instance_apply_to_the_flow_and_the_destination(tmp_path):
    document = pipeline(table(destination_table="Sales"))

    read = read_file(tmp_path, document, env="dev", platform_instance="west")

    assert read.proposals[0].urn == "urn:li:dataFlow:(databricks,west.erp,DEV)"
    assert read.edges == [("mssql:Erp.dbo.Orders@DEV", "databricks:west.main.raw.sales@DEV")]


def test_a_gateway_that_the_file_lacks_is_named_by_its_id(tmp_path):
    document = through_gateway("4f2a")

    assert "set connections.4f2a.platform" in read_file(tmp_path, document).warnings
    named = read_file(tmp_path, document, connections={"4f2a": {"platform": "mssql"}})
    assert named.sources == ["mssql:Erp.dbo.Orders"]


def test_lineage_starts_at_a_foreign_catalog_until_its_database_is_known(tmp_path):
    document = from_foreign_catalog()

    vague = read_file(tmp_path, document)
    named = read_file(tmp_path, document, connections={"erp": {**MSSQL["erp"], "database": "Db"}})

    assert vague.sources == ["databricks:erp.dbo.orders"]
    assert "set connections.Erp.database" in vague.warnings
    assert named.sources == ["mssql:Db.dbo.Orders"]


@pytest.mark.parametrize(
    ("options", "sources"),
    [
        ({"kafka_options": {"topics": ["a", "b"]}}, ["kafka:a", "kafka:b"]),
        ({"kafka_options": {"topic_pattern": "a.*"}}, []),
        ({"rabbitmq_options": {"queue": "q"}}, ["rabbitmq:q"]),
    ],
)
def test_streams_are_read_from_the_connector_options(tmp_path, options, sources):
    entry = table("N/A", destination_table="events", connector_options=options)

    read = read_file(tmp_path, pipeline(entry), connections={})

    assert read.sources == sources
    assert list(read.jobs) == ["events"]
    assert ("has no input" in read.warnings) == (not sources)


def test_a_report_is_a_workday_dataset(tmp_path):
    read = read_file(tmp_path, pipeline(report()), connections={})

    assert read.edges == [("workday:acme/hr/Headcount", "databricks:main.hr.heads")]


def test_a_whole_schema_offline_is_a_job_and_a_warning(tmp_path):
    read = read_file(tmp_path, pipeline(schema()))

    assert read.jobs["*"]["source"] == "Erp.dbo.*"
    assert not read.edges
    assert "objects[0]: a file does not list them" in read.warnings


def test_column_lineage_can_be_turned_off(tmp_path):
    document = pipeline(table(table_configuration=WITH_ID))

    assert not read_file(tmp_path, document, include_column_lineage=False).columns


def test_awkward_names_make_valid_and_distinct_urns(tmp_path):
    names = ["Order (EU), 2024", "é" * 150 + "a", "é" * 150 + "b"]

    read = read_file(tmp_path, pipeline(*map(table, names), name="(a,b)" * 60))

    jobs = {p.urn for p in read.proposals if p.aspect == "dataJobInfo"}
    assert [len(urns.components(job)) for job in jobs] == [2, 2, 2]
    assert max(len(job.encode()) for job in jobs) < 512
    assert "mssql:Erp.dbo.Order (EU), 2024" in read.sources


def test_a_dropped_table_is_removed_but_a_broken_one_is_not(tmp_path):
    path = save(tmp_path, pipeline(table("A"), table("B"), table("C")))
    config = {"path": path, "connections": MSSQL, "stateful_ingestion": {"enabled": True}}
    recipe = write_recipe(tmp_path, "lakeflow", config)
    sync(recipe)

    for broken in (pipeline(table("A"), table("B", destination_schema=None)), pipeline(objects=[])):
        save(tmp_path, broken)
        synced = sync(recipe)
        assert len(synced.set_aside) == 1
        assert synced.logged == 0

    save(tmp_path, pipeline(table("A"), table("B")))
    synced = sync(recipe)
    assert not synced.set_aside
    assert Aspects(synced.current()).removed == [
        "urn:li:dataJob:(urn:li:dataFlow:(databricks,erp,PROD),Erp.dbo.C_to_main.raw.c)"
    ]


def test_a_community_connector_does_not_say_what_is_behind_it(tmp_path):
    copied = table(connector_options={"community_connector_options": {}})

    read = Read(path=save(tmp_path, pipeline(copied)))

    assert read.edges == [("external:erp.Erp.dbo.Orders", "databricks:main.raw.orders")]
    assert "set connections.erp.platform" in read.warnings


def test_a_source_without_its_database_says_how_to_name_it(tmp_path):
    path = save(tmp_path, pipeline(table(source_catalog=None)))
    named = {"erp": {"platform": "mssql", "database": "Erp"}}

    assert "add source_catalog" in Read(path=path, connections=MSSQL).warnings
    assert not Read(path=path, connections=named).warnings
