"""A dbt workflow file against tables that a warehouse connector wrote."""

import pytest

from metadata_assets.pipeline.verification import verify
from metadata_assets_tests.running import sync
from metadata_assets_tests.sinks.openmetadata.support import (
    CASES,
    column,
    edges,
    fqn,
    owners,
    tags,
)
from metadata_assets_tests.sources.dbt.samples import catalog, check, model, results, source

RAW = model("raw", columns=["id", "amount"])


def reading(name, parent, select="id, amount", **fields):
    is_inlined = parent["config"].get("materialized") == "ephemeral"
    if is_inlined:
        cte = f"__dbt__cte__{parent['name']}"
        sql = f"with {cte} as ({parent['compiled_code']}) select {select} from {cte}"
    else:
        sql = f"select {select} from db.main.{parent['name']}"
    return model(name, sql, [parent], **fields)


def with_meta(name, **openmetadata):
    return model(name, meta={"openmetadata": openmetadata})


def test_a_model_enriches_its_table_and_leaves_the_columns(project, openmetadata):
    project.add_tables("raw")
    project.add_tables("orders", columns=["id", "amount", "loaded_at"])
    described = [{"name": "id", "description": "The key", "tags": ["key"]}]
    orders = reading("orders", RAW, description="Orders", tags=["core"], columns=described)

    project.publish(RAW, orders, dbtClassificationName="dbt")

    table = project.table("orders")
    assert (table["description"], tags(table)) == ("Orders", {"dbt.core"})
    assert [(c["name"], c["dataType"]) for c in table["columns"]] == [
        ("id", "TEXT"),
        ("amount", "TEXT"),
        ("loaded_at", "TEXT"),
    ]
    assert (column(table, "id")["description"], tags(column(table, "id"))) == (
        "The key",
        {"dbt.key"},
    )
    shown = table["dataModel"]
    assert (shown["rawSql"], shown["sql"]) == (orders["raw_code"], orders["compiled_code"])
    assert (shown["path"], shown["upstream"]) == ("models/orders.sql", [fqn("raw")])
    assert edges(openmetadata) == {("raw", "orders"): {("id", "id"), ("amount", "amount")}}
    assert openmetadata.edges()[fqn("raw"), fqn("orders")]["source"] == "DbtLineage"


def test_a_source_enriches_the_table_that_its_identifier_names(project, openmetadata):
    project.add_tables("raw_v1", "raw_v2", "orders")

    for identifier in ("raw_v1", "raw_v2"):
        raw = source("raw", identifier=identifier, description="Landed")
        project.publish(raw, model("orders", parents=[raw]))

    assert "description" not in project.table("raw_v1")
    assert project.table("raw_v2")["description"] == "Landed"
    assert set(edges(openmetadata)) == {("raw_v2", "orders")}


def test_models_without_a_table_are_listed_and_enriched_once_it_exists(project, openmetadata):
    project.add_tables("orders")
    raw = RAW | {"description": "Raw"}
    unique = check("unique", raw)
    nodes = raw, reading("orders", raw), unique

    first = project.publish(*nodes, results=results((unique, "fail")))

    assert f"Matches nothing in OpenMetadata yet: {fqn('raw')}\n" in first.warnings + "\n"
    assert list(openmetadata.all("tables")) == [fqn("orders")]

    project.add_tables("raw")
    second = project.publish(*nodes)

    assert second.logged == 0
    assert "Matches nothing" not in second.warnings
    assert project.table("raw")["description"] == "Raw"
    assert project.table("orders")["dataModel"]["upstream"] == [fqn("raw")]
    assert set(edges(openmetadata)) == {("raw", "orders")}
    assert len(openmetadata.results(f"{fqn('raw')}.id.unique_raw_id")) == 1
    openmetadata.requests.clear()
    project.publish(*nodes)
    assert not openmetadata.requests


def test_a_column_that_the_connector_brings_later_is_described_then(project):
    project.add_tables("orders", columns=["id"])
    orders = model("orders", columns=[{"name": "amount", "description": "In cents"}])
    project.publish(orders)

    project.add_tables("orders")
    project.publish(orders)

    assert column(project.table("orders"), "amount")["description"] == "In cents"


def test_ephemeral_models_are_bridged_and_pass_changes_on(project, openmetadata):
    project.add_tables("raw", "other", "orders")
    other = model("other", columns=["id", "amount"])

    def publish(parent):
        cents = reading("cents", parent, "amount as cents", config={"materialized": "ephemeral"})
        orders = reading("orders", cents, "cents as amount")
        project.publish(RAW, other, cents, orders)
        return edges(openmetadata)

    assert publish(RAW) == {("raw", "orders"): {("amount", "amount")}}
    assert publish(other) == {("other", "orders"): {("amount", "amount")}}
    assert project.table("orders")["dataModel"]["upstream"] == [fqn("other")]


def test_our_description_follows_dbt_and_a_persons_stays(project, openmetadata):
    project.add_tables("ours", "edited", "dropped")
    project.publish(*(model(name, description="One") for name in ("ours", "edited", "dropped")))
    openmetadata.edit(fqn("edited"), "/description", "By hand")
    nodes = model("ours", description="Two"), model("edited", description="Two"), model("dropped")

    run = project.publish(*nodes)

    names = ("ours", "edited", "dropped")
    assert [project.table(name).get("description") for name in names] == ["Two", "By hand", None]
    assert verify(run.pipeline).matches

    project.publish(*nodes, dbtUpdateDescriptions=True)
    assert project.table("edited")["description"] == "Two"


def test_verify_tells_our_stale_description_from_a_persons(project):
    project.add_tables("orders")
    run = project.publish(model("orders", description="One"))

    project.save(model("orders", description="Two"))

    assert ("different", "dataset", "datasetProperties") in verify(run.pipeline).counts


def test_a_source_never_overrules_a_description(project, openmetadata):
    openmetadata.add_table(fqn("raw"), ["id"], description="By hand")

    project.publish(source("raw", description="From dbt"), dbtUpdateDescriptions=True)

    assert project.table("raw")["description"] == "By hand"


def test_one_projects_source_leaves_another_projects_model(project, openmetadata, monkeypatch):
    project.add_tables("raw", "orders")
    project.publish(RAW, reading("orders", RAW))
    monkeypatch.setenv("METADATA_ASSETS_HOME", str(project.folder / "another-team"))

    project.publish(source("orders"), overrideLineage=True)

    assert project.table("orders")["dataModel"]["resourceType"] == "model"
    assert set(edges(openmetadata)) == {("raw", "orders")}


def test_owners_fill_a_gap_and_replace_others_only_when_asked(project, openmetadata):
    project.add_tables("a", "b", "c")
    ann = openmetadata.add("users", "ann", email="ann@example.com")
    openmetadata.add("users", "bob", email="bob@example.com")
    openmetadata.add("teams", "data", teamType="Group")
    openmetadata.edit(fqn("c"), "/owners", [{"id": ann["id"], "type": "user"}])
    nodes = (
        model("a", meta={"owner": "ann", "openmetadata": {"owner": ["Bob@example.com", "nobody"]}}),
        model("b", meta={"owner": "data"}),
        model("c", meta={"owner": "bob"}),
    )

    run = project.publish(*nodes)

    assert [owners(project.table(name)) for name in "abc"] == [{"bob"}, {"data"}, {"ann"}]
    assert "No such owner in OpenMetadata: nobody" in run.warnings
    assert set(openmetadata.all("users")) == {"ann", "bob"}

    project.publish(*nodes[::2], model("b"), dbtUpdateOwners=True)
    assert [owners(project.table(name)) for name in "abc"] == [{"bob"}, set(), {"bob"}]


def test_meta_sets_tier_terms_domain_tags_and_custom_properties(project, openmetadata):
    project.add_tables("orders")
    openmetadata.add("glossaries", "Sales", description="")
    openmetadata.add("glossaryTerms", "Order", description="", glossary="Sales")
    openmetadata.add("domains", "Finance", description="", domainType="Aggregate")
    openmetadata.store.custom_properties |= {"days": "integer", "level": "enum"}
    orders = with_meta(
        "orders",
        tier="Tier.Tier1",
        glossary=["Sales.Order", "Sales.Absent"],
        domain="Finance",
        customProperties={"days": 30, "level": "gold", "absent": 1},
    )
    orders["columns"] = {
        "id": {"name": "id", "meta": {"openmetadata": {"tags": ["PII.Sensitive"]}}}
    }

    run = project.publish(orders)

    table = project.table("orders")
    assert tags(table) == {"Tier.Tier1", "Sales.Order"}
    assert tags(column(table, "id")) == {"PII.Sensitive"}
    assert [domain["name"] for domain in table["domains"]] == ["Finance"]
    assert table["extension"] == {"days": 30, "level": ["gold"]}
    assert "No such glossary term in OpenMetadata: Sales.Absent" in run.warnings
    assert "No such custom property in OpenMetadata: absent" in run.warnings

    project.publish(with_meta("orders", tier="Tier.Tier2"))
    table = project.table("orders")
    assert (tags(table), table["domains"], table["extension"]) == ({"Tier.Tier2"}, [], {})


def test_a_persons_tier_is_kept(project, openmetadata):
    project.add_tables("orders")
    openmetadata.tag_by_hand(fqn("orders"), "Tier.Tier3")

    run = project.publish(with_meta("orders", tier="Tier.Tier1"))

    assert tags(project.table("orders")) == {"Tier.Tier3"}
    assert "Kept another Tier tag" in run.warnings


def test_without_tags_a_tier_is_still_set(project):
    project.add_tables("orders")
    orders = with_meta("orders", tier="Tier.Tier1", tags=["PII.Sensitive"]) | {"tags": ["core"]}

    project.publish(orders, includeTags=False)

    assert tags(project.table("orders")) == {"Tier.Tier1"}


def test_filter_patterns_choose_tables_and_tags(project):
    project.add_tables("orders", "scratch")
    nodes = (model(name, tags=["core", "tmp"]) for name in ("orders", "scratch"))

    project.publish(
        *nodes, tableFilterPattern={"excludes": ["scr.*"]}, tagFilterPattern={"includes": ["core"]}
    )

    assert tags(project.table("orders")) == {"dbtTags.core"}
    assert "dataModel" not in project.table("scratch")


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("lake.db.main.orders", {"searchAcrossDatabases": True}),
        ("lake.gcp.main.orders", {"catalogMapping": {"DB": "gcp"}}),
    ],
)
def test_other_services_are_searched_only_when_asked(project, openmetadata, table, options):
    project.add_tables("unrelated")
    openmetadata.add_table(table, ["id"])

    project.publish(model("orders"))
    assert "dataModel" not in openmetadata.table(table)

    project.publish(model("orders"), **options)
    assert "dataModel" in openmetadata.table(table)


def test_a_service_that_does_not_exist_stops_the_run(project, openmetadata):
    openmetadata.add_table("lake.db.main.orders", ["id"])

    run = sync(project.save(model("orders")))

    assert "no service called 'warehouse'. Name one of these in the recipe: lake." in run.problems


def test_overriding_lineage_removes_only_stale_dbt_edges(project, openmetadata):
    project.add_tables("raw", "stale", "drawn", "orders")
    for name, kind in (("stale", "DbtLineage"), ("drawn", "Manual")):
        openmetadata.store.put_edge(project.table(name), project.table("orders"), {"source": kind})
    nodes = RAW, reading("orders", RAW)

    project.publish(*nodes)
    assert {start for start, _ in edges(openmetadata)} == {"raw", "stale", "drawn"}

    project.publish(*nodes, overrideLineage=True)
    assert {start for start, _ in edges(openmetadata)} == {"raw", "drawn"}


def test_an_edge_that_a_person_drew_outlives_ours(project, openmetadata):
    project.add_tables("raw", "orders")
    openmetadata.store.put_edge(project.table("raw"), project.table("orders"), {})

    project.publish(RAW, reading("orders", RAW))
    project.publish(RAW, model("orders", "select 1 as id"))

    assert openmetadata.edges() == {
        (fqn("raw"), fqn("orders")): {"source": "Manual", "columnsLineage": []}
    }


def test_a_deleted_model_takes_back_what_it_wrote_and_leaves_the_table(project, openmetadata):
    project.add_tables("raw", "orders")
    orders = reading("orders", RAW, description="Orders", tags=["core"])
    project.publish(RAW, orders, check("unique", orders))

    project.publish(RAW)

    table = project.table("orders")
    assert (table["deleted"], table.get("description"), tags(table)) == (False, None, set())
    assert not (edges(openmetadata) or openmetadata.all(CASES))


def test_a_workflow_can_lift_the_fail_safe_on_removal(project):
    project.add_tables(*"abcde")
    project.publish(*(model(name, description="One") for name in "abcde"))

    assert "fail_safe_threshold: 100" in sync(project.save(model("a"))).problems
    assert project.table("b")["description"] == "One"

    project.publish(model("a"), stateful_ingestion={"fail_safe_threshold": 100})
    assert "description" not in project.table("b")


def test_an_exposure_leads_to_the_entity_that_it_names(project, openmetadata):
    project.add_tables("raw")
    openmetadata.add("dashboards", "sales")
    meta = {"open_metadata_fqn": "sales"}

    project.publish(
        RAW, model("board", parents=[RAW], kind="exposure", type="dashboard", meta=meta)
    )

    assert set(edges(openmetadata)) == {("raw", "sales")}


def test_the_catalogs_owner_is_the_last_resort(project, openmetadata):
    project.add_tables("raw")
    openmetadata.add("users", "loader", email="loader@example.com")
    owned = catalog((RAW, {"id": "int"})).replace(b'"BASE TABLE"', b'"TABLE", "owner": "LOADER"')
    (project.folder / "catalog.json").write_bytes(owned)

    project.publish(RAW)

    assert owners(project.table("raw")) == {"loader"}
