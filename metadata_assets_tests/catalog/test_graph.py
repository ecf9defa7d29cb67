from graphlib import TopologicalSorter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metadata_assets.catalog.graph import break_cycles, build_graph
from metadata_assets.catalog.selection import choose_selection
from metadata_assets.common.errors import RecipeError
from metadata_assets.model.urns import dataset_urn
from metadata_assets_tests.catalog.building import aspect, catalog, ingest, made_from, shop, status


def graph(*patterns, limit=None):
    with catalog() as opened:
        return build_graph(opened, choose_selection(patterns, limit), lambda node: {})


def names(built):
    return {asset.name for asset in built.assets}


def test_twins_are_one_asset_under_dagster_dbts_key():
    ingest(*shop())
    assets = {asset.key: asset for asset in graph().assets}
    bronze, source = ("dbt", "main.bronze.orders"), ("mssql", "shop.dbo.orders")
    assert {key: asset.parents for key, asset in assets.items()} == {
        ("looker", "Sales"): [("gold", "revenue")],
        ("gold", "revenue"): [bronze],
        bronze: [source],
        source: [],
    }
    assert assets[bronze].jobs == [("lakeflow", "Copy orders")]
    assert assets["gold", "revenue"].columns[0].upstreams == ["main.bronze.orders.TOTAL"]


def test_a_cycle_is_not_cut_at_a_dbt_model():
    ingest(made_from("dbt:model", "app:table"), made_from("app:table", "dbt:model"))
    assert [(asset.parents, asset.looping_parents) for asset in graph().assets] == [
        ([], ["model"]),
        ([("app", "table")], []),
    ]


def test_keys_never_collide_and_production_keeps_the_plain_one():
    key = {"dagster_asset_key": '["orders"]'}
    ingest(
        *(status(dataset_urn("hive", "t", env)) for env in ("DEV", "PROD")),
        *(
            aspect(f"dbt:{db}.orders", "datasetProperties", name="o", customProperties=key)
            for db in "ab"
        ),
    )
    assert [asset.key for asset in graph().assets] == [
        ("orders",),
        ("dbt", "b.orders"),
        ("hive", "t (DEV)"),
        ("hive", "t"),
    ]


def test_a_metric_does_not_take_the_key_of_its_namesake_model():
    def node(name, unique_id):
        properties = {"dbt_unique_id": unique_id, "dagster_asset_key": '["orders"]'}
        return aspect(name, "datasetProperties", name="orders", customProperties=properties)

    ingest(
        node("dbt:metric.shop.orders", "metric.shop.orders"),
        node("dbt:prod.gold.orders", "model.shop.orders"),
    )
    assert {asset.name: asset.key for asset in graph().assets} == {
        "metric.shop.orders": ("dbt", "metric.shop.orders"),
        "prod.gold.orders": ("orders",),
    }


def test_a_table_does_not_take_the_overviews_key():
    ingest(status("catalog:overview"))
    assert [asset.key for asset in graph().assets] == [("catalog", "overview (PROD)")]


def test_over_the_limit_it_keeps_what_is_connected_and_counts_the_rest():
    ingest(*(status(f"lonely{n}") for n in range(5)), *shop())
    built = graph(limit=3)
    assert names(built) == {"Sales", "main.gold.revenue", "main.bronze.orders"}
    assert built.left_out == {"hive": 5, "mssql": 1}
    assert sum(asset.hidden_neighbours for asset in built.assets) == 1


def test_patterns_select_by_name_and_by_lineage(monkeypatch):
    ingest(*shop(), status("odd[1]?"))
    assert names(graph("MSSQL:*", "odd[1]?")) == {"shop.dbo.orders", "odd[1]?"}
    assert names(graph("mssql:orders")) == {"shop.dbo.orders"}
    assert names(graph("revenue+")) == {"main.gold.revenue", "Sales"}
    monkeypatch.setenv("METADATA_ASSETS_GRAPH", "+bronze.orders, nothing")
    assert names(graph()) == {"main.bronze.orders", "shop.dbo.orders"}


@pytest.mark.parametrize("limit", [-1, 5001])
def test_a_limit_out_of_range_is_refused(limit):
    with pytest.raises(RecipeError, match="from 0 to 5000"):
        choose_selection([], limit)


@given(st.sets(st.tuples(st.sampled_from("abcdef"), st.sampled_from("abcdef"))))
def test_breaking_cycles_cuts_only_edges_that_close_one(edges):
    parents, lost = break_cycles({n: sorted(p for c, p in edges if c == n) for n in "abcdef"})
    cut = {(child, p) for child in lost for p in lost[child]}
    assert {(child, p) for child in parents for p in parents[child]} == edges - cut
    ancestors = {}
    for name in TopologicalSorter(parents).static_order():
        ancestors[name] = {name}.union(*(ancestors[parent] for parent in parents[name]))
    assert all(child in ancestors[parent] for child, parent in cut)
