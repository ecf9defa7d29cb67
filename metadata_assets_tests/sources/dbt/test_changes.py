"""What happens from one run to the next, and to artifacts that are not as they should be."""

import json

import pytest

from metadata_assets_tests.sources.dbt.samples import (
    catalog,
    check,
    dbt_urn,
    has_news,
    manifest,
    model,
    results,
    table_urn,
)

USERS = model("users")
ORDERS = model("orders", parents=[USERS], tags=["daily"], meta={"owner": "ana"})
KEPT = [model(f"kept_{number}") for number in range(3)]
URN = dbt_urn("orders")
LISTS = {
    "globalTags": ("tags", {"tag": "urn:li:tag:curated"}),
    "ownership": ("owners", {"owner": "urn:li:corpuser:bo", "type": "DATA_STEWARD"}),
    "upstreamLineage": ("upstreams", {"dataset": table_urn("manual"), "type": "VIEW"}),
}


def add_by_hand(datahub, urn, aspect):
    field, item = LISTS[aspect]
    held = datahub.aspects[urn, aspect]
    datahub.put(urn, aspect, held | {field: [*held[field], item]})


def test_what_dbt_drops_goes_and_what_a_person_added_stays(ingest, datahub):
    ingest(manifest(USERS, ORDERS), sink=datahub.sink)
    for aspect in LISTS:
        add_by_hand(datahub, URN, aspect)

    assert not ingest(manifest(USERS, model("orders")), sink=datahub.sink).run.problems

    for aspect, (field, item) in LISTS.items():
        assert datahub.aspects[URN, aspect][field] == [item]


@pytest.mark.parametrize(("incremental", "edges"), [(True, 2), (False, 1)])
def test_override_replaces_dbts_lists_but_not_the_warehouses(ingest, datahub, incremental, edges):
    for urn in (URN, table_urn("orders")):
        datahub.put(urn, "upstreamLineage", {"upstreams": [LISTS["upstreamLineage"][1]]})

    options = {"write_semantics": "override", "incremental_lineage": incremental}
    ingest(manifest(USERS, ORDERS), sink=datahub.sink, **options)

    assert len(datahub.aspects[URN, "upstreamLineage"]["upstreams"]) == 1
    assert len(datahub.aspects[table_urn("orders"), "upstreamLineage"]["upstreams"]) == edges


def test_a_deleted_model_is_soft_deleted_with_its_tests_but_not_its_table(ingest):
    before = manifest(*KEPT, USERS, check("unique", USERS))
    ingest(before)

    logged = ingest(manifest(*KEPT))
    assert logged.get(dbt_urn("users"), "status") == {"removed": True}
    assert not logged.urns("assertion")
    assert logged.get(table_urn("users"), "status") is None

    assert "users" in ingest(before).names()


def test_another_project_under_the_same_name_deletes_nothing(ingest):
    stock = [model(f"item_{number}", package_name="stock") for number in range(9)]
    ingest(manifest(*KEPT))

    for _ in range(2):  # as a sensor retries
        logged = ingest(manifest(*stock, project="stock"))
        assert "belongs to the dbt project 'shop'" in logged.run.problems
        assert logged.names() == {node["name"] for node in KEPT}

    anyway = {"enabled": True, "fail_safe_threshold": 100}
    logged = ingest(manifest(*stock, project="stock"), stateful_ingestion=anyway)
    assert logged.names() == {node["name"] for node in stock}


def test_a_renamed_project_is_the_same_project(ingest):
    ingest(manifest(*KEPT, USERS))

    logged = ingest(manifest(*(node | {"package_name": "store"} for node in KEPT), project="store"))

    assert not logged.run.problems
    assert logged.names() == {node["name"] for node in KEPT}


GOOD = manifest(*KEPT, USERS)


@pytest.mark.parametrize(
    ("artifacts", "message"),
    [
        ({"manifest": GOOD[:-40]}, "manifest.json: not complete JSON"),
        ({"manifest": b""}, "manifest.json: not complete JSON"),
        ({"manifest": b"[" * 100_000}, "manifest.json: not"),
        ({"manifest": b"{}"}, "not a dbt manifest file"),
        ({"manifest": catalog()}, "not a dbt manifest file"),
        ({"catalog": catalog()[:-5]}, "catalog.json: not complete JSON"),
        ({"results": [results()[:-5]]}, "run_results_0.json: not complete JSON"),
    ],
)
def test_a_broken_artifact_changes_nothing_and_is_not_news_twice(ingest, artifacts, message):
    ingest(GOOD)

    logged = ingest(**{"manifest": manifest(*KEPT, ORDERS)} | artifacts)

    assert message in logged.run.problems
    assert logged.run.logged == 0
    assert not has_news(logged.run.pipeline)


def test_one_unreadable_node_costs_itself_and_keeps_its_childrens_edges(ingest):
    ingest(manifest(USERS, ORDERS))

    logged = ingest(manifest(USERS | {"columns": 7}, ORDERS, *KEPT))

    assert "model.shop.users" in logged.run.problems
    assert {"users", "kept_0"} <= logged.names()
    assert logged.upstreams(URN) == {table_urn("users")}


def test_unknown_keys_nulls_and_other_spellings_give_the_same_result(ingest):
    ingest(manifest(USERS, ORDERS))
    odd = USERS | {"added_in_2030": [1], "tags": None, "meta": None, "weight": float("nan")}
    document = json.loads(manifest(odd, ORDERS)) | {"functions": {}, "exposures": None}
    document["metadata"]["generated_at"] = "2026-08-20T13:47:12.269157511Z"

    logged = ingest(json.dumps(document, indent=1).replace("\n", "\r\n").encode("utf-8-sig"))

    assert not logged.run.problems
    assert logged.run.logged == 0
