from metadata_assets.model.urns import dataset_urn
from metadata_assets.sources.dbt.lineage import tracer
from metadata_assets_tests.sources.dbt.samples import (
    catalog,
    dbt_urn,
    manifest,
    model,
    source,
    table_urn,
)

RAW = source("raw", columns=["id", "cents"])
STAGED = model("staged", "select id, cast(cents as numeric) as amount from db.main.raw", [RAW])
MART = model("mart", "select * from db.main.staged", [STAGED])


def test_columns_and_types_flow_through_models_without_a_catalog(ingest):
    logged = ingest(manifest(RAW, STAGED, MART))

    assert logged.upstreams(dbt_urn("staged")) == {dbt_urn("raw")}
    assert logged.upstreams(dbt_urn("mart")) == {table_urn("staged")}
    assert logged.edges(dbt_urn("mart")) == {"id": {"staged.id"}, "amount": {"staged.amount"}}
    assert logged.fields(dbt_urn("mart"))["amount"]["nativeDataType"] == "DECIMAL"
    assert logged.edges(table_urn("mart")) == {"id": {"mart.id"}, "amount": {"mart.amount"}}
    assert logged.get(table_urn("mart"), "status") is None


def test_an_ephemeral_parent_is_a_step_of_its_own(ingest):
    inner = STAGED | {"config": {"materialized": "ephemeral"}}
    cte = "__dbt__cte__staged"
    outer = model(
        "mart", f"with {cte} as ({inner['compiled_code']}) select amount from {cte}", [inner]
    )

    logged = ingest(manifest(RAW, inner, outer), prefer_sql_parser_lineage=True)

    assert logged.upstreams(dbt_urn("mart")) == {dbt_urn("staged")}
    assert logged.edges(dbt_urn("mart")) == {"amount": {"staged.amount"}}
    assert logged.get(table_urn("staged"), "upstreamLineage") is None


def test_a_source_points_at_its_real_table(ingest):
    raw = RAW | {"identifier": "raw_v2"}
    child = model("mart", "select id from db.main.raw_v2", [raw])

    logged = ingest(manifest(raw, child))
    assert logged.upstreams(dbt_urn("raw")) == {table_urn("raw_v2")}
    assert logged.edges(dbt_urn("mart")) == {"id": {"raw.id"}}

    assert ingest(manifest(raw, child), use_identifiers=True).names() == {"raw_v2", "mart"}
    skipping = ingest(manifest(raw, child), skip_sources_in_lineage=True)
    assert skipping.upstreams(dbt_urn("mart")) == {table_urn("raw_v2")}


def test_a_source_gives_way_to_the_model_that_builds_its_table(ingest):
    same_table, same_name = source("staged"), source("mart", identifier="mart_landing")
    mart = model("mart", parents=[same_table, same_name])

    logged = ingest(manifest(RAW, STAGED, same_table, same_name, mart))

    assert logged.get(dbt_urn("staged"), "subTypes") == {"typeNames": ["Model"]}
    assert logged.upstreams(dbt_urn("mart")) == {table_urn("staged"), dbt_urn("mart_landing")}


def test_tables_named_without_ref_are_linked_on_request(ingest):
    sql = "select r.rate from fx.rates r where r.day > (select max(day) from db.main.mart)"
    rates = dataset_urn("postgres", "db.fx.rates")

    assert not ingest(manifest(model("mart", sql))).upstreams(dbt_urn("mart"))
    for compiled in (sql, None):
        logged = ingest(manifest(model("mart", compiled)), prefer_sql_parser_lineage=True)
        assert logged.upstreams(dbt_urn("mart")) == {rates}
        assert logged.edges(dbt_urn("mart")) == {"rate": {"rates.rate"}}


def test_a_manifest_without_sql_keeps_what_was_known(ingest):
    ingest(manifest(RAW, STAGED, MART))
    uncompiled = [node | {"compiled_code": None} for node in (RAW, STAGED, MART)]

    logged = ingest(manifest(*uncompiled))
    assert logged.run.logged == 0
    assert "no compiled SQL" in logged.run.warnings

    uncompiled[2]["depends_on"] = {"nodes": [RAW["unique_id"]]}
    assert ingest(manifest(*uncompiled)).edges(dbt_urn("mart")) == {}


def test_sql_that_is_broken_or_too_slow_costs_only_its_own_column_lineage(ingest):
    broken = model("broken", "select (( from", [RAW])
    endless = model("endless", "select " + "id + 1, " * 1_000_000 + "id from db.main.raw", [RAW])

    logged = ingest(manifest(RAW, broken, endless, STAGED, MART), parsingTimeoutLimit=1)

    assert not logged.run.problems
    assert "model.shop.broken: line 1" in logged.run.warnings
    assert "model.shop.endless: the parser" in logged.run.warnings
    assert logged.upstreams(dbt_urn("endless")) == {dbt_urn("raw")}
    assert logged.edges(dbt_urn("mart"))["id"] == {"staged.id"}


def test_only_models_whose_sql_or_parents_changed_are_parsed_again(ingest, monkeypatch, home):
    ingest(manifest(RAW, STAGED, MART))
    asked, ask = [], tracer._Worker.ask
    monkeypatch.setattr(tracer._Worker, "ask", lambda *call: asked.append(1) or ask(*call))

    assert ingest(manifest(RAW, STAGED, MART)).run.logged == 0
    assert not asked

    wider = STAGED | {"compiled_code": "select id, cents from db.main.raw"}
    assert ingest(manifest(RAW, wider, MART)).edges(dbt_urn("mart"))["cents"] == {"staged.cents"}
    assert len(asked) == 2

    next(home.rglob("column_lineage.msgpack")).write_bytes(b"damaged")
    assert ingest(manifest(RAW, wider, MART)).run.logged == 0


def test_snowflakes_capitals_match_the_docs_and_the_sql(ingest):
    raw = source("RAW", columns=[{"name": "id", "description": "The key."}])
    child = model("mart", "select id as key from db.main.raw", [raw])
    stored = catalog((raw, {"ID": "NUMBER"}), (child, {"KEY": "NUMBER"}))

    logged = ingest(manifest(raw, child, adapter="snowflake"), stored, target_platform="snowflake")

    assert logged.fields(dbt_urn("raw"))["id"]["description"] == "The key."
    assert logged.edges(dbt_urn("mart")) == {"key": {"raw.id"}}


def test_camel_case_columns_keep_their_spelling_and_descriptions(ingest):
    raw = source("raw", columns=[{"name": "orderid", "description": "The key."}])
    child = model("mart", "select ORDERID from db.main.raw", [raw])

    logged = ingest(manifest(raw, child, adapter="sqlserver"), catalog((raw, {"OrderId": "int"})))

    assert logged.fields(dbt_urn("raw"))["OrderId"]["description"] == "The key."
    assert logged.edges(dbt_urn("mart")) == {"OrderId": {"raw.OrderId"}}
