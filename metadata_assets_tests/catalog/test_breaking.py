import pytest

from metadata_assets.catalog import index
from metadata_assets.catalog.breaking import Affected
from metadata_assets.model.batch import Proposal
from metadata_assets.pipeline.breaking import check_new_rows, would_break
from metadata_assets.pipeline.rehearsal import rehearse
from metadata_assets_tests.catalog.building import (
    ingest,
    made_from,
    reached,
    schema,
    shop,
    status,
    urn,
)
from metadata_assets_tests.pipeline.fakes import MemorySource, memory_pipeline

SOURCE = "mssql:shop.dbo.orders"
MODEL = "main.gold.revenue"
SALES = Affected("Sales", "looker dashboard", [], ["analytics"])


def broken_by(before, after):
    """The answer of a real run, which must be that of a dry run too."""
    assert check_new_rows(ingest(*before)).passed
    pipeline = memory_pipeline(MemorySource(after, mirrors=True))
    with rehearse(pipeline) as rehearsal:
        predicted = would_break(pipeline, rehearsal)
    found = check_new_rows(ingest(*after))
    assert (found.breakages, found.unchecked) == (predicted.breakages, None)
    return found.breakages


def test_lists_the_columns_models_and_dashboards_with_their_owners():
    dropped, retyped = broken_by(shop(), [schema(SOURCE, OrderID="int", Note="xml")])
    assert str(dropped) == "shop.dbo.orders: column Total was dropped"
    assert dropped.affected == [
        Affected("main.bronze.orders", "dbt+databricks source", ["total"], []),
        Affected(MODEL, "dbt+databricks model", ["amount"], ["finance@example.com"]),
        SALES,
    ]
    assert str(retyped) == "shop.dbo.orders: column Note changed from text to xml"
    assert retyped.affected == []


def test_follows_edges_that_the_same_run_took_away():
    gone = [status(f"dbt:{MODEL}", removed=True), made_from(f"databricks:{MODEL}")]
    (removal,) = broken_by(shop(), gone)
    assert (str(removal), removal.affected) == (f"{MODEL} was removed", [SALES])
    assert reached("dbo.orders", "downstream") == ["main.bronze.orders"]


def test_follows_a_column_that_is_made_from_another_of_its_own_table():
    before = [
        schema("a", net="int", gross="int"),
        made_from("a", "a", net="net", gross="net"),
        made_from("b", "a", total="gross"),
    ]
    (dropped,) = broken_by(before, [schema("a", gross="int")])
    assert dropped.affected == [Affected("b", "hive dataset", ["total"], [])]
    assert reached("b", "upstream", column="total") == ["a.gross", "a.net"]
    assert reached("a", "upstream") == []


def test_a_table_without_column_lineage_counts_as_affected():
    (dropped,) = broken_by([schema("a", x="int"), made_from("b", "a")], [schema("a", y="int")])
    assert [affected.name for affected in dropped.affected] == ["b"]


@pytest.mark.parametrize(
    "removal", [status("a", removed=True), Proposal(urn("a"), "datasetKey", "{}", "DELETE")]
)
def test_removing_a_dataset_that_had_no_status(removal):
    (removed,) = broken_by([schema("a", x="int"), made_from("b", "a")], [removal])
    assert (removed.kind, [affected.name for affected in removed.affected]) == ("removed", ["b"])


@pytest.mark.parametrize(
    "after",
    [
        [schema("a", x="DECIMAL(9, 2)", Y="int", z="int")],
        [schema("a", x="", **{"[version=2.0].[type=int].y": "int"})],
        [schema("a", x="decimal(9,2)"), schema("a", y="int", x="decimal(9,2)")],
        [schema("new", x="int"), schema("new", y="int"), status("new", removed=True)],
        [Proposal(urn("a"), "schemaMetadata", "{")],
    ],
    ids=["spelling", "unknown type", "put right", "never there", "malformed"],
)
def test_harmless_changes_pass_without_touching_lineage(after, home):
    assert broken_by([schema("a", x="decimal(9,2)", y="int")], after) == []
    assert not (home / "derived" / index.FILE_NAME).exists()


def test_a_change_is_reported_once_even_if_its_own_run_never_got_to_the_check():
    check_new_rows(ingest(schema("a", x="int")))
    ingest(schema("a", y="int"))
    pipeline = ingest(status("b"))
    assert len(check_new_rows(pipeline).breakages) == 1
    assert check_new_rows(pipeline).passed


def test_a_check_that_cannot_finish_says_so_and_is_tried_again(home):
    check_new_rows(ingest(schema("a", x="int")))
    pipeline = ingest(schema("a", y="int"))
    (home / "derived" / index.FILE_NAME).write_bytes(b"not a database" * 100)
    assert "index" in check_new_rows(pipeline).unchecked
    assert check_new_rows(pipeline).breakages[0].fully_traced
