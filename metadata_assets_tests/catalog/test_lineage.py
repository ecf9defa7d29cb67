import pytest

from metadata_assets.catalog import diagrams
from metadata_assets.catalog.lineage import find_column, walk
from metadata_assets.common.errors import RecipeError
from metadata_assets.model.urns import field_urn
from metadata_assets_tests.catalog.building import (
    DASHBOARD,
    JOB,
    aspect,
    catalog,
    ingest,
    made_from,
    reached,
    shop,
    status,
    urn,
)


def test_crosses_jobs_and_joins_twins():
    ingest(*shop())
    assert reached("dbo.orders", "downstream") == [
        "main.bronze.orders",
        "main.gold.revenue",
        "Sales",
    ]
    assert reached("Sales", "upstream", depth=2) == ["main.gold.revenue", "main.bronze.orders"]
    assert reached(JOB, "upstream") == ["shop.dbo.orders"]


def test_follows_a_column_across_sources_in_any_letter_case():
    ingest(*shop())
    assert reached("revenue", "upstream", column="amount") == [
        "main.bronze.orders.TOTAL",
        "shop.dbo.orders.Total",
    ]
    assert reached("dbo.orders", "downstream", column="total")[1:] == [
        "main.gold.revenue.amount",
        "Sales",
    ]
    assert reached("dbo.orders", "downstream", column="Note") == []


def test_a_dashboard_that_names_its_columns_is_reached_only_by_those():
    used = [{"schemaFieldUrn": field_urn(urn("a"), "[version=2.0].[type=int].x")}]
    ingest(
        aspect(DASHBOARD, "dashboardInfo", title="Sales", datasets=[urn("a")]),
        aspect(DASHBOARD, "inputFields", fields=used),
    )
    assert reached("a", "downstream", column="x") == ["Sales.x"]
    assert reached("a", "downstream", column="y") == []


def test_a_model_is_no_twin_of_a_namesake_that_it_reads():
    ingest(made_from("dbt:gold.public.orders", "raw.public.orders"))
    assert reached("gold.public.orders", "upstream") == ["raw.public.orders"]


def test_survives_cycles_and_self_edges_and_skips_what_is_removed():
    ingest(made_from("a", "a", "b", "gone"), made_from("b", "a"), status("gone", removed=True))
    assert reached("a", "upstream") == ["b"]


def test_a_long_chain_stops_at_the_limit():
    ingest(*(made_from(f"t{n}", f"t{n + 1}") for n in range(1500)))
    with catalog() as opened:
        found = walk(opened, opened.node(urn("t0")), "upstream", limit=1200)
    assert (len(found.steps), found.truncated) == (1200, True)


def test_an_unknown_column_names_the_nearest():
    ingest(*shop())
    with catalog() as opened, pytest.raises(RecipeError, match="The nearest are: Total"):
        find_column(opened, opened.node(urn("mssql:shop.dbo.orders")), "totl")


def test_diagrams_keep_names_as_text():
    ingest(made_from("a_b", '"]<b>\\\nx'))
    with catalog() as opened:
        walks = [walk(opened, opened.node(urn("a_b")), "upstream", limit=9)]
    assert diagrams.mermaid(walks).splitlines()[1:4] == [
        '  n0["a_b<br>hive dataset"]',
        '  n1["#34;#93;#60;b#62;#92; x<br>hive dataset"]',
        "  n1 --> n0",
    ]
    assert '  n1 [label="\\"]<b>\\\\ x\\nhive dataset"]\n  n1 -> n0\n' in diagrams.dot(walks)
