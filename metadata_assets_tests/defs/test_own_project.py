"""The examples of docs/own-project.md."""

import json

import dagster as dg
import pandas as pd
import pyarrow as pa
import pytest
from dagster_dbt import dbt_assets

from metadata_assets import build_definitions, with_lineage_graph
from metadata_assets.defs.graph import SENSOR_NAME
from metadata_assets.examples.install import install_examples
from metadata_assets_tests.catalog.building import file_recipe, schema, status
from metadata_assets_tests.defs.driving import Deployment
from metadata_assets_tests.running import sync

ASPECTS = dg.AssetIn(["recipe", "aspects"])


@dg.asset(ins={"aspects": ASPECTS})
def aspect_counts(aspects: pd.DataFrame) -> dict[str, int]:
    return aspects["aspect"].value_counts().to_dict()


@dg.asset(ins={"aspects": ASPECTS})
def values(aspects: pa.RecordBatchReader) -> list[str]:
    return [value for batch in aspects for value in batch["value"].to_pylist()]


def test_a_users_assets_take_the_current_aspects_as_a_dataframe_or_a_stream(tmp_path):
    recipe = file_recipe(tmp_path, [status("a"), status("b"), schema("a", id="int")])
    mine = dg.Definitions(
        assets=[aspect_counts, values],
        jobs=[dg.define_asset_job("mine", [aspect_counts, values])],
    )
    with dg.instance_for_test() as instance:
        deployment = Deployment(dg.Definitions.merge(mine, build_definitions(recipe)), instance)
        assert deployment.tick_and_run("recipe_sensor")[0].success
        sync(file_recipe(tmp_path, [status("a"), status("b"), schema("a", id="text")]))
        run = deployment.launch("mine")
        assert run.output_for_node("aspect_counts") == {"status": 2, "schemaMetadata": 1}
        assert json.loads(run.output_for_node("values")[-1])["fields"] == [
            {"fieldPath": "id", "nativeDataType": "text"}
        ]


@pytest.mark.slow
def test_the_graph_joins_a_users_dbt_assets(tmp_path):
    examples = install_examples(tmp_path / "examples")
    for recipe in examples.glob("*.yml"):
        assert not sync(recipe).problems

    @dbt_assets(manifest=examples / "dbt_shop/artifacts/manifest.json")
    def shop_models():
        raise NotImplementedError

    def load():
        merged = dg.Definitions.merge(dg.Definitions([shop_models]), build_definitions(examples))
        return with_lineage_graph(merged, examples)

    load().resolve_sensor_def(SENSOR_NAME)(dg.build_sensor_context())
    definitions = load()
    dg.Definitions.validate_loadable(definitions)
    graph = definitions.resolve_asset_graph()
    assert shop_models.keys <= graph.materializable_asset_keys
    assert not [key for key in graph.get_all_asset_keys() if key.path[0] in ("dbt", "databricks")]

    source = graph.get(dg.AssetKey(["raw", "orders"]))
    assert source.parent_keys == {dg.AssetKey(["mssql", "shopdb.dbo.orders"])}
    assert (source.child_keys, "lakeflow" in source.kinds) == ({dg.AssetKey("stg_orders")}, True)
    chart = graph.get(dg.AssetKey(["looker", "Revenue by day"]))
    assert chart.parent_keys == {dg.AssetKey("daily_revenue")}
