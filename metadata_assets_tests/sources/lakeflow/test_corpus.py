"""Public definitions, some faulty: each gives the right lineage or says what is missing."""

import pytest

from metadata_assets_tests.servers.support import corpus
from metadata_assets_tests.sources.lakeflow.samples import Read

INTO = {"dest_catalog": "c", "dest_schema": "s"}
LARGE = {
    "resources.schemas.final_saas_db.catalog_name": "c",
    "resources.schemas.final_saas_db.name": "s",
}


def read(name, variables=None, **platforms):
    connections = {key: {"platform": platform} for key, platform in platforms.items()}
    path = str(corpus(f"lakeflow/{name}"))
    return Read(path=path, variables=variables or {}, connections=connections)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("empty-object.yml", "foo.ingestion_definition.objects[0]: must hold exactly one of"),
        ("kafka.yml", "Set dest_catalog, dest_schema under"),
        ("oracle-foreign-catalog", "Set oracle_foreign_catalog, source_schema, source_table"),
        ("postgres-direct.yml", "Set catalog under"),
        ("salesforce-minimal.yml", "Set catalog under"),
        ("sqlserver-cdc", "Set source_catalog, source_schema, source_table, dest_catalog"),
        ("sqlserver-large", f"Set {', '.join(LARGE)} under"),
    ],
)
def test_an_incomplete_file_gives_a_message_and_no_made_up_lineage(name, message):
    found = read(name)

    assert message in found.problems
    assert not found.edges


@pytest.mark.parametrize(
    ("name", "pairs", "warning"),
    [
        ("ga4.yml", 11, "set connections.ga4_connection.platform"),
        ("postgres-wrong-keys.yml", 5, "gateway_id (did you mean ingestion_gateway_id?)"),
        ("salesforce-columns.yml", 5, "Set sfdc_connection_name under"),
        ("salesforce-rest.json", 4, "connections.salesforce_lakeflow_poc_connection.platform"),
        ("snowflake-foreign-catalog", 1, "set connections.snowflake_analytics.platform"),
    ],
)
def test_a_file_that_cannot_tell_its_platform_still_gives_its_pairs(name, pairs, warning):
    found = read(name)

    assert (len(found.edges), found.problems) == (pairs, "")
    assert warning in found.warnings


@pytest.mark.parametrize(
    ("name", "variables", "platforms", "source", "destination"),
    [
        ("ga4.yml", {}, {"ga4_connection": "bigquery"},
         "bigquery:my-gcp-project.analytics_123456789.users",
         "ga4_connector.google_analytics.analytics_123456789_users"),
        ("kafka.yml", INTO, {}, "kafka:efuse-events", "c.s.efuse_events_managed"),
        ("oracle-foreign-catalog",
         INTO | {"oracle_foreign_catalog": "ora", "source_schema": "hr", "source_table": "jobs"},
         {"ora": "oracle"}, "oracle:hr.jobs", "c.s.jobs"),
        ("postgres-direct.yml", {"catalog": "c"}, {"neon_postgres_project": "postgres"},
         "postgres:neondb.public.inventory", "c.postgres_bronze.inventory"),
        ("postgres-wrong-keys.yml", {}, {"postgres_prod_connection": "postgres"},
         "postgres:mydb.public.users", "bronze.sales.users"),
        ("salesforce-columns.yml", {"sfdc_connection_name": "crm"}, {"crm": "salesforce"},
         "salesforce:Case", "salesforce_connector.salesforce.case"),
        ("salesforce-minimal.yml", {"catalog": "c"},
         {"my_salesforce_oauth_connection": "salesforce"},
         "salesforce:Account", "c.salesforce_raw.account"),
        ("salesforce-rest.json", {}, {"salesforce_lakeflow_poc_connection": "salesforce"},
         "salesforce:Lead", "crm_poc.bronze.lead"),
        ("snowflake-foreign-catalog", {"snowflake_connection": "snow"}, {"snow": "snowflake"},
         "snowflake:analytics.public.orders", "main.commerce.raw_orders"),
        ("sqlserver-cdc",
         INTO | {"sqlserver_connection_name": "erp", "source_catalog": "Erp",
                 "source_schema": "dbo", "source_table": "Orders"},
         {"erp": "mssql"}, "mssql:Erp.dbo.Orders", "c.s.orders"),
    ],
)  # fmt: skip
def test_a_completed_file_gives_its_lineage(name, variables, platforms, source, destination):
    found = read(name, variables, **platforms)

    assert not found.problems
    assert (source, f"databricks:{destination}") in found.edges


def test_misplaced_keys_are_told_where_they_belong():
    names = ("oracle_foreign_catalog", "source_schema", "source_table")

    warnings = read("oracle-foreign-catalog", INTO | dict.fromkeys(names, "x")).warnings

    assert "cursor_columns (it belongs under table_configuration.query_based" in warnings
    assert "primary_keys (it belongs under table_configuration)" in warnings


def test_the_large_bundle_gives_every_table_through_its_gateway():
    found = read("sqlserver-large", LARGE, **{f"conn_{n}": "mssql" for n in range(1, 5)})
    tables = corpus("lakeflow/sqlserver-large/pipelines.yml").read_text().count("- table:")

    assert (len(found.flows), len(found.edges), found.problems) == (30, tables, "")
    assert ("mssql:DB1_5.hr.tbl_hr_1_0280", "databricks:c.s.tbl_hr_1_0280") in found.edges
    assert "gateway_definition.source_type (Databricks infers it" in found.warnings
