import dagster as dg

from metadata_assets import with_lineage_graph
from metadata_assets.catalog.graph import OVERVIEW_KEY
from metadata_assets.defs.graph import SENSOR_NAME
from metadata_assets_tests.catalog.building import (
    DASHBOARD,
    aspect,
    ingest,
    made_from,
    owned,
    schema,
    shop,
    status,
    urn,
)
from metadata_assets_tests.running import write_recipe

REVENUE = dg.AssetKey(["gold", "revenue"])


def tick(definitions):
    return definitions.resolve_sensor_def(SENSOR_NAME)(dg.build_sensor_context()).skip_message


def specs(**options):
    """As after the sensor has ticked and the location has reloaded."""
    tick(with_lineage_graph(dg.Definitions(), **options))
    definitions = with_lineage_graph(dg.Definitions(), **options)
    dg.Definitions.validate_loadable(definitions)
    return {spec.key: spec for spec in definitions.resolve_all_asset_specs()}


def test_asks_for_a_reload_only_when_the_picture_changes():
    empty = with_lineage_graph(dg.Definitions())
    assert tick(empty) == "The graph is up to date."
    ingest(*shop())
    assert tick(empty).startswith("The graph has changed. Reload this code location")
    reloaded = with_lineage_graph(dg.Definitions())
    ingest(aspect("mssql:shop.dbo.orders", "datasetProfile", rowCount=7))
    assert tick(reloaded) == "The graph is up to date."


def test_an_asset_shows_owners_kinds_columns_tests_and_its_link(tmp_path):
    test, subject = "urn:li:assertion:1", {"type": "unique", "entity": urn("dbt:main.gold.revenue")}
    ingest(
        *shop(),
        aspect(test, "assertionInfo", customAssertion=subject),
        aspect(test, "assertionRunEvent", timestampMillis=1, result={"type": "FAILURE"}),
    )
    sink = ("datahub-rest", {"server": "https://shop.acryl.io/gms"})  # never contacted
    revenue = specs(recipes=write_recipe(tmp_path, "file", {"path": "x"}, sink))[REVENUE]
    assert (revenue.owners, revenue.kinds) == (
        ["finance@example.com"],
        {"dbt", "databricks", "model"},
    )
    (column,) = revenue.metadata["dagster/column_schema"].columns
    assert (column.name, column.description) == ("amount", r"*From:* main\.bronze\.orders\.TOTAL")
    assert revenue.metadata["tests"] == "0 of 1 passed"
    assert revenue.metadata["page in datahub"].value.startswith("https://shop.acryl.io/dataset/")


def test_cycles_self_edges_and_odd_names_load():
    odd = "my platform!:..a b/ü\n[x]."
    ingest(
        made_from("a", "a", "b", odd, "not a URN"),
        made_from("b", "a"),
        owned(odd, "A Person", ""),
        schema(odd, **{"": "", "<img src=x>": "?"}),
        aspect(odd, "subTypes", typeNames=["表" * 99]),
        aspect(DASHBOARD, "dashboardInfo", description="![x](y)", dashboardUrl="javascript:x()"),
        status("urn:li:dataset:broken"),
    )
    found = specs()
    a, b = (found[dg.AssetKey(["hive", name])] for name in "ab")
    assert (len(a.deps), len(b.deps)) == (3, 0)
    assert b.metadata["also made from (not drawn: it would close a cycle)"] == "a"
    dashboard = found[dg.AssetKey(["looker", "7"])]
    assert dashboard.description == r"\!\[x\]\(y\)"
    assert "page at the source" not in dashboard.metadata


def test_the_overview_says_what_was_left_out():
    ingest(*shop())
    found = specs(select="revenue+")
    assert len(found) == 3
    assert found[dg.AssetKey(OVERVIEW_KEY)].description.startswith(
        r"Shows 2 assets that match revenue\+, and leaves out 2."
    )
