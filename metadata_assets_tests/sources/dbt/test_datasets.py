import json

import pytest

from metadata_assets.common.errors import RecipeError
from metadata_assets.model.urns import dataset_urn, field_urn
from metadata_assets.sources.dbt.mapping.schemas import field_type
from metadata_assets_tests.sources.dbt.samples import (
    catalog,
    check,
    dbt_urn,
    manifest,
    model,
    results,
    source,
    table_urn,
)

ORDERS = model("orders")
URN = dbt_urn("orders")


def test_a_model_is_described(ingest):
    column = {"name": "id", "config": {"meta": {"pii": True}, "tags": ["key"]}}
    meta = {"owner": "ana@shop.example", "openmetadata": {"tier": "Tier.Tier1"}}
    orders = model("orders", "select 1 as id", columns=[column], meta=meta, tags=["daily"])

    logged = ingest(manifest(orders), git_info={"repo": "shop/models", "url_subdir": "dbt"})

    properties = logged.get(URN, "datasetProperties")
    assert properties["externalUrl"].endswith("/shop/models/blob/main/dbt/models/orders.sql")
    assert properties["customProperties"]["dbt_unique_id"] == "model.shop.orders"
    assert json.loads(properties["customProperties"]["openmetadata"]) == meta["openmetadata"]
    assert logged.get(URN, "viewProperties")["formattedViewLogic"] == "select 1 as id"
    assert logged.get(URN, "ownership")["owners"][0]["owner"] == "urn:li:corpuser:ana@shop.example"
    assert logged.tags(URN) == {"dbt:daily"}
    assert logged.fields(URN)["id"]["globalTags"] == {"tags": [{"tag": "urn:li:tag:dbt:key"}]}
    assert json.loads(logged.fields(URN)["id"]["jsonProps"]) == {"pii": True}


def test_urns_follow_instances_environment_and_the_database_option(ingest):
    logged = ingest(
        manifest(model("Orders", alias="Orders (new)")),
        platform_instance="core",
        target_platform_instance="eu",
        env="dev",
        include_database_name=False,
        dbt_is_primary_sibling=False,
    )

    urn = "urn:li:dataset:(urn:li:dataPlatform:dbt,core.main.orders %28new%29,DEV)"
    table = "urn:li:dataset:(urn:li:dataPlatform:postgres,eu.main.orders %28new%29,DEV)"
    assert logged.get(table, "siblings") == {"siblings": [urn], "primary": True}
    assert logged.get(table, "dataPlatformInstance")["instance"].endswith("postgres,eu)")


def test_bigquery_capitals_can_match_the_warehouse_connector(ingest):
    project = manifest(model("Orders"), adapter="bigquery")

    assert "has capitals" in ingest(project, target_platform="bigquery").run.warnings
    logged = ingest(project, target_platform="bigquery", convert_urns_to_lowercase=False)
    assert logged.upstreams(table_urn("Orders", "bigquery")) == {dbt_urn("Orders")}
    assert "has capitals" not in logged.run.warnings


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"node_name_pattern": {"deny": ["model.shop.tmp"]}}, {"orders", "raw", "rates"}),
        ({"materialized_node_pattern": {"schema_pattern": {"allow": ["db.fx"]}}}, {"rates"}),
        ({"schemaFilterPattern": {"excludes": ["MAIN"]}}, {"rates"}),
        ({"tableFilterPattern": {"includes": ["r"], "excludes": ["raw"]}}, {"rates"}),
        ({"databaseFilterPattern": {"includes": ["other"]}}, set()),
        ({"entities_enabled": {"sources": "Only"}}, {"raw"}),
        ({"entities_enabled": {"models": False}}, {"raw", "rates"}),
        ({"only_include_if_in_catalog": True}, {"orders"}),
    ],
)
def test_filters(ingest, options, names):
    nodes = [ORDERS, model("tmp"), source("raw"), model("rates", kind="seed", schema="fx")]

    logged = ingest(manifest(*nodes, check("unique", ORDERS)), catalog((ORDERS, {})), **options)

    assert logged.names() == names
    keeps_tests = "orders" in names or options == {"entities_enabled": {"models": False}}
    assert bool(logged.urns("assertion")) == keeps_tests


def test_openmetadatas_tag_options(ingest):
    project = manifest(model("orders", tags=["daily", "tmp_x"]))

    assert ingest(project, tagFilterPattern={"excludes": ["tmp"]}).tags(URN) == {"dbt:daily"}
    assert ingest(project, includeTags=False).tags(URN) == set()


def rule(match, operation, **config):
    return {"match": match, "operation": operation, "config": config}


def test_meta_mapping(ingest):
    meta = {
        "pii": True,
        "team": ["sales@shop.example", "ops"],
        "gov": {"tier": "tier-1", "terms": "Net, Gross"},
        "days": "30",
        "wiki": "orders",
        "datahub": {"domain": "finance", "tags": ["bare"]},
    }
    rules = {
        "pii": rule(True, "add_tag", tag="pii"),
        "absent": rule(".*", "add_tag", tag="never"),
        "team": rule(".*", "add_owner", owner_type="group", owner_category="technical_owner"),
        "gov.tier": rule(r"tier-(\d)", "add_tag", tag="tier{{ $match }}"),
        "gov.terms": rule(".*", "add_terms"),
        "wiki": rule(".*", "add_doc_link", link="https://wiki.example/{{$match}}"),
        "days": rule(".*", "add_structured_property", structured_property_urn="days"),
    }
    rules["days"]["config"]["value_type"] = "number"
    orders = model("orders", meta=meta, columns=[{"name": "id", "meta": meta}])

    logged = ingest(
        manifest(orders),
        meta_mapping=rules,
        column_meta_mapping={"pii": rule(True, "add_term", term="Personal"), "days": rules["days"]},
        strip_user_ids_from_email=True,
    )

    assert logged.tags(URN) == {"bare", "dbt:pii", "dbt:tier1"}
    assert [(o["owner"], o["type"]) for o in logged.get(URN, "ownership")["owners"]] == [
        ("urn:li:corpGroup:ops", "TECHNICAL_OWNER"),
        ("urn:li:corpGroup:sales", "TECHNICAL_OWNER"),
    ]
    terms = [term["urn"] for term in logged.get(URN, "glossaryTerms")["terms"]]
    assert terms == ["urn:li:glossaryTerm:Gross", "urn:li:glossaryTerm:Net"]
    assert logged.get(URN, "domains") == {"domains": ["urn:li:domain:finance"]}
    assert logged.get(URN, "institutionalMemory")["elements"][0]["url"].endswith("example/orders")
    assert logged.fields(URN)["id"]["glossaryTerms"]["terms"][0]["urn"].endswith(":Personal")
    for urn in (URN, field_urn(URN, "id")):
        assert logged.get(urn, "structuredProperties")["properties"] == [
            {"propertyUrn": "urn:li:structuredProperty:days", "values": [{"double": 30}]}
        ]


def test_owner_patterns_and_malformed_meta(ingest):
    meta = {"owner": "ana: Ana Lima", "datahub": {"tags": "one"}, "queries": "select 1"}

    logged = ingest(manifest(model("orders", meta=meta)), owner_extraction_pattern="(?P<owner>.*):")

    assert logged.get(URN, "ownership")["owners"][0]["owner"] == "urn:li:corpuser:ana"
    assert "meta.datahub" in logged.run.warnings and "meta.queries" in logged.run.warnings
    assert not logged.run.problems


def test_exposures_queries_and_metrics(ingest):
    orders = model("orders", meta={"queries": [{"name": "Top ten", "sql": "select 1"}]})
    yaml_only = {"database": None, "schema": None, "config": {}}
    sales = model("sales", None, [orders], "semantic_model", **yaml_only)
    sales["measures"] = [{"name": "amount", "agg": "sum"}]
    revenue = model("revenue", None, [sales], "metric", **yaml_only)
    revenue["type_params"] = {"measure": {"name": "amount"}}
    board = model("board", None, [orders, revenue], "exposure", owner={"name": "BI Team"})

    logged = ingest(manifest(orders, sales, revenue, board))

    metric, dashboard = dataset_urn("dbt", "metric.shop.revenue"), logged.urns("dashboard").pop()
    assert logged.get(dashboard, "dashboardInfo")["datasets"] == [URN, metric]
    assert logged.get(dashboard, "ownership")["owners"][0]["owner"] == "urn:li:corpuser:bi_team"
    assert logged.upstreams(metric) == {dataset_urn("dbt", "semantic_model.shop.sales")}
    properties = logged.get(metric, "datasetProperties")["customProperties"]
    assert properties["expression"] == "sum(sales.amount)"
    assert logged.urns("query") == {"urn:li:query:model.shop.orders_Top_ten"}


def test_a_new_dbt_run_changes_no_dataset(ingest):
    def run_on(day, rows):
        at = f"2025-03-0{day}T12:00:00Z"
        stored = catalog((ORDERS, {"id": "int"}), generated_at=at, rows=rows)
        return ingest(manifest(ORDERS), stored, [results((ORDERS, "success"), at=at)])

    run_on(1, rows=10)
    logged = run_on(2, rows=20)

    assert len(logged.every("dataProcessInstanceProperties")) == 2
    assert [profile["rowCount"] for profile in logged.every("datasetProfile")] == [10, 20]
    assert logged.run.logged == 1 + 5  # the profile, and the run's aspects and events


@pytest.mark.parametrize(
    ("kind", "natives"),
    [
        ("Number", "INT64 NUMBER(38,0) bigint HUGEINT Nullable(UInt8) BIGNUMERIC"),
        ("Time", "TIMESTAMP_NTZ datetime2 interval"),
        ("Date", "DATE"),
        ("String", "character(7) nvarchar TEXT uuid"),
        ("Array", "ARRAY<INT64> integer[] varchar(3)[]"),
        ("Record", "STRUCT<a:int[]> VARIANT jsonb"),
        ("Null", "GEOGRAPHY"),
    ],
)
def test_native_types(kind, natives):
    for native in natives.split():
        assert list(field_type(native).type) == [f"com.linkedin.schema.{kind}Type"], native


def test_a_token_in_the_repositorys_url_is_not_published(ingest):
    logged = ingest(manifest(ORDERS), git_info={"repo": "https://ci:secret@github.com/shop/dbt"})

    url = logged.get(dbt_urn("orders"), "datasetProperties")["externalUrl"]
    assert url == "https://github.com/shop/dbt/blob/main/models/orders.sql"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target_platform": None}, "target_platform is required"),
        ({"target_platform": "dbt"}, "name the warehouse"),
        ({"manifest_path": None}, "manifest_path is required"),
        ({"skip_missing_upstreams_in_lineage": True}, "Use a datahub-rest sink"),
        ({"meta_mapping": {"a": rule(".*", "add_tag")}}, "add_tag needs config.tag"),
        ({"meta_mapping": {"a": rule("(", "add_owner")}}, "not a regular expression"),
        ({"entities_enabled": {"seeds": "only", "models": "only"}}, "only one kind"),
        ({"dbtConfigSource": {"dbtConfigType": "ftp"}}, "set dbtConfigType"),
        ({"catalog_path": "gs://bucket/catalog.json"}, "needs gcs_connection"),
    ],
)
def test_mistakes_in_a_recipe_are_named(ingest, options, message):
    with pytest.raises(RecipeError, match=message):
        ingest(manifest(ORDERS), **options)
