import gzip
import json

import pytest

from metadata_assets_tests.peer.asking import ask_datahub
from metadata_assets_tests.running import sync, write_recipe
from metadata_assets_tests.servers.support import corpus
from metadata_assets_tests.sources.dbt.parity import Findings, unpack
from metadata_assets_tests.sources.dbt.samples import Logged


# `python -m benchmarks.dbt corpus` compares every project with DataHub's connector.
@pytest.mark.parametrize(
    ("name", "column_edges"),
    [
        ("flow-snowflake-v6", 1161),
        ("constraints-postgres-v7", 120),
        ("netsuite-postgres-v8", 1524),
        ("hubspot-bigquery-v10", 1894),
        ("shopify-redshift-v11", 1914),
        ("jaffle-snowflake-v12", 24),
    ],
)
def test_real_projects_of_each_manifest_version(tmp_path, name, column_edges):
    config = {f"{p.name.split('.')[0]}_path": str(p) for p in corpus(f"dbt/{name}").iterdir()}
    config["target_platform"] = name.split("-")[1]
    output = tmp_path / "out.json"

    synced = sync(write_recipe(tmp_path, "dbt", config, ("file", {"filename": str(output)})))

    assert not (synced.problems or synced.warnings)
    assert len(Findings.in_file(output).column_edges) == column_edges
    assert not Logged(synced).outcomes()  # these results come from `dbt docs generate`


@pytest.mark.slow
def test_datahubs_connector_finds_no_more_and_its_classes_accept_our_aspects(tmp_path):
    projects = {
        "bouncer-duckdb-fusion": {
            "emit_semantic_model_entities": True,
            "ingest_contracts": True,
            "replace_existing_contracts_with_dbt": True,
        },
        "dbtdocs-snowflake-v9": {"use_identifiers": True, "dbt_is_primary_sibling": False},
        "jaffle-databricks-v12": {"emit_semantic_model_entities": True, "platform_instance": "a"},
        "ordersmart-snowflake-v12": {
            "env": "DEV",
            "include_env_in_assertion_guid": True,
            "target_platform_instance": "b",
        },
    }
    rows, peer_recipes = [], []
    for name, options in projects.items():
        folder = tmp_path / name
        config = unpack(name, folder) | options
        ours, theirs = (
            write_recipe(folder, "dbt", config, ("file", {"filename": f"{folder / who}.json"}), who)
            for who in (name, "peer")
        )
        rows += [row[:3] for row in sync(ours).current()]
        peer_recipes.append(theirs)

    answers = ask_datahub(ingest=list(map(str, peer_recipes)), is_valid=rows)

    assert [row for row, valid in zip(rows, answers["is_valid"], strict=True) if not valid] == []
    for name in projects:
        ours, theirs = (Findings.in_file(tmp_path / name / f"{w}.json") for w in (name, "peer"))
        assert ours.share_of(theirs) == [1, 1], name


def test_asset_keys_are_dagster_dbts(ingest):
    from dagster_dbt import DagsterDbtTranslator

    packed = corpus("dbt/bouncer-duckdb-fusion/manifest.json.gz").read_bytes()
    manifest = json.loads(gzip.decompress(packed))
    nodes = manifest["nodes"] | manifest["sources"] | manifest["semantic_models"]
    models = [node for node in nodes.values() if node["resource_type"] == "model"]
    models[-1]["config"]["meta"] = {"dagster": {"asset_key": ["own", "key"]}}
    models[-2]["config"]["meta"] = {"dagster": {"asset_key": "one"}}

    logged = ingest(json.dumps(manifest).encode(), infer_dbt_schemas=False)

    found = [value["customProperties"] for value in logged.every("datasetProperties")]
    keys = {p["dbt_unique_id"]: json.loads(p["dagster_asset_key"]) for p in found}
    translate = DagsterDbtTranslator().get_asset_key
    expected = {id_: list(translate(nodes[id_]).path) for id_ in keys.keys() & nodes.keys()}
    assert len(expected) > 50 and ["own", "key"] in expected.values()
    assert expected.items() <= keys.items()
