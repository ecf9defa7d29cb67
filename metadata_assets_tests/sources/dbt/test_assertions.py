import pytest

from metadata_assets.model.urns import field_urn
from metadata_assets_tests.sources.dbt.samples import (
    NOON,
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
UNIQUE = check("unique", ORDERS)
PROJECT = manifest(ORDERS, UNIQUE)
LATER = "2025-03-02T12:00:00Z"


@pytest.mark.parametrize(
    ("status", "options", "outcomes"),
    [
        ("pass", {}, [("SUCCESS", "pass")]),  # with a null message, as dbt writes it
        ("fail", {}, [("FAILURE", "fail")]),
        ("error", {}, [("ERROR", "error")]),
        ("warn", {}, [("SUCCESS", "warn")]),
        ("warn", {"test_warnings_are_errors": True}, [("FAILURE", "warn")]),
        ("skipped", {}, []),
        ("fail", {"entities_enabled": {"test_results": "No"}}, []),
    ],
)
def test_statuses(ingest, status, options, outcomes):
    assert ingest(PROJECT, results=[results((UNIQUE, status))], **options).outcomes() == outcomes


@pytest.mark.parametrize("which", ["generate", "compile", None])
def test_a_test_that_was_only_compiled_has_no_result(ingest, which):
    compiled = results((UNIQUE, "success"), which=which, at=LATER)

    logged = ingest(PROJECT, results=[results((UNIQUE, "fail")), compiled])

    assert logged.outcomes() == [("FAILURE", "fail")]


def test_the_manifest_alone_defines_tests(ingest):
    accepted = check("accepted_values", ORDERS, column="status", arguments={"values": ["a", "b"]})

    logged = ingest(manifest(ORDERS, accepted))

    [info] = logged.every("assertionInfo")
    assert info["customAssertion"]["field"] == field_urn(dbt_urn("orders"), "status")
    assert info["customAssertion"]["parameters"]["value"]["value"] == '["a", "b"]'
    assert "description" not in info
    assert not logged.run.problems and not logged.outcomes()


def test_the_newest_result_wins_unless_all_are_wanted(ingest):
    files = [results((UNIQUE, "pass"), at=LATER), results((UNIQUE, "fail"))]

    assert ingest(PROJECT, results=files).outcomes() == [("SUCCESS", "pass")]
    assert len(ingest(PROJECT, results=files, only_emit_latest_test_result=False).outcomes()) == 2


def test_a_tested_column_is_named_as_it_is_stored(ingest):
    quoted = check("not_null", ORDERS, column="`order id`")

    logged = ingest(manifest(ORDERS, quoted), catalog((ORDERS, {"Order ID": "int"})))

    [info] = logged.every("assertionInfo")
    assert info["customAssertion"]["field"] == field_urn(dbt_urn("orders"), "Order ID")


def test_a_test_of_two_models_says_which_is_tested_and_names_each_ones_column(ingest):
    users = model("users")
    arguments = {"to": "ref('users')", "field": "id"}
    test = check("relationships", users, ORDERS, column="user_id", arguments=arguments)

    infos = ingest(manifest(ORDERS, users, test)).every("assertionInfo")

    assert {info["customAssertion"]["field"] for info in infos} == {
        field_urn(dbt_urn("orders"), "user_id"),
        field_urn(dbt_urn("users"), "id"),
    }
    assert {i["customProperties"]["dbt_tested_unique_id"] for i in infos} == {"model.shop.orders"}


@pytest.mark.parametrize(("status", "kind"), [("error", "FAILURE"), ("runtime error", "ERROR")])
def test_freshness_is_an_assertion_on_the_real_table(ingest, status, kind):
    limit = {"error_after": {"count": 1, "period": "day"}}
    raw = source("raw", identifier="raw_v2", freshness=limit)
    times = {"max_loaded_at": NOON, "snapshotted_at": LATER} if status == "error" else {}

    logged = ingest(manifest(raw), sources=results((raw, status), kind="sources", **times))

    assert logged.outcomes() == [(kind, status)]
    assert logged.every("assertionInfo")[0]["customAssertion"]["entity"] == table_urn("raw_v2")
    assert ingest(manifest(raw)).run.logged == 0


@pytest.mark.parametrize(("which", "is_told"), [("generate", True), ("build", False)])
def test_the_summary_says_when_results_were_overwritten(ingest, which, is_told):
    built = model("built")

    logged = ingest(manifest(built), results=[results((built, "success"), which=which)])

    assert ("copy those first" in str(logged.run.readings[0].report.notes)) == is_told
