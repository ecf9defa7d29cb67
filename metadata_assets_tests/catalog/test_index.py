import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metadata_assets.catalog import index
from metadata_assets.catalog.facts import Facts, column_name, split_field_urn
from metadata_assets.catalog.patches import patched
from metadata_assets.catalog.readers import READ_ASPECTS, read_facts
from metadata_assets.catalog.search import resolve
from metadata_assets.common.errors import IngestError
from metadata_assets.model.batch import Proposal
from metadata_assets.model.urns import field_urn
from metadata_assets.store import upkeep
from metadata_assets.store.store import Store
from metadata_assets_tests.catalog.building import (
    aspect,
    catalog,
    ingest,
    made_from,
    owned,
    patch,
    reached,
    schema,
    status,
    urn,
)


def node(name):
    with catalog() as opened:
        return opened.node(urn(name))


def test_follows_the_log_and_can_be_deleted(home):
    ingest(made_from("b", "a"))
    assert reached("b", "upstream") == ["a"]
    ingest(made_from("b", "c"), status("a"))
    assert (reached("b", "upstream"), reached("a", "downstream")) == (["c"], [])
    shutil.rmtree(home / "derived")
    assert (reached("b", "upstream"), reached("a", "downstream")) == (["c"], [])


def test_ingestion_does_not_build_it(home):
    ingest(schema("a", id="int"))
    assert not (home / "derived" / index.FILE_NAME).exists()


def test_an_interrupted_catch_up_goes_on_where_it_stopped(monkeypatch):
    monkeypatch.setattr(index, "ROWS_PER_COMMIT", 2)
    ingest(*(made_from(f"t{n}", f"t{n + 1}") for n in range(6)))

    def interrupt(_, done, total):
        if done == 4:
            raise KeyboardInterrupt

    with index.open_index(Store()) as opened:
        assert not opened.catch_up(deadline=0)
        with pytest.raises(KeyboardInterrupt):
            opened.catch_up(interrupt)
    totals = []
    with index.open_index(Store()) as opened:
        assert opened.catch_up(lambda _, done, total: totals.append(total))
    assert totals == [2]
    assert len(reached("t0", "upstream")) == 6


def test_forgets_what_a_lost_segment_held():
    log = ingest(owned("a", "x")).log()
    assert node("a").owners
    upkeep.give_up(log, log.segments)
    assert not node("a").owners


def test_a_damaged_file_is_replaced(home):
    ingest(owned("a", "x"))
    (home / "derived" / index.FILE_NAME).write_bytes(b"not a database" * 100)
    with pytest.raises(IngestError, match="run again to have it rebuilt"):
        node("a")
    assert node("a").owners == ["urn:li:corpuser:x"]


def test_several_recipes_add_up():
    ingest(aspect("a", "datasetProperties", description="old"), owned("a", "x"), recipe="first")
    ingest(aspect("a", "datasetProperties", description="new"), owned("a", "y"), recipe="second")
    assert node("a").description == "new"
    assert node("a").owners == ["urn:li:corpuser:x", "urn:li:corpuser:y"]
    ingest(aspect("a", "editableDatasetProperties", description="edited"), recipe="first")
    ingest(aspect("a", "datasetProperties", description="newest"), recipe="second")
    assert node("a").description == "edited"


def test_patches_add_and_remove():
    column = f"/fineGrainedLineages/NONE/{field_urn(urn('b'), 'y')}/NONE/"
    ingest(
        made_from("b", "gone", "kept"),
        patch(
            "b",
            "upstreamLineage",
            {"op": "remove", "path": f"/upstreams/{urn('gone')}"},
            {"op": "add", "path": f"/upstreams/{urn('s3:x~1y')}", "value": {}},
            {"op": "add", "path": column + field_urn(urn("kept"), "x"), "value": {}},
        ),
        patch("b", "datasetProperties", {"op": "add", "path": "/description", "value": "Hello"}),
    )
    assert reached("b", "upstream") == ["kept", "x/y"]
    assert reached("b", "upstream", column="y") == ["kept.x"]
    assert node("b").description == "Hello"


def test_a_malformed_value_costs_only_itself():
    ingest(
        Proposal(urn("a"), "schemaMetadata", '{"fields": 7}'),
        Proposal(urn("a"), "upstreamLineage", "[" * 100_000),
        Proposal("not a URN", "status", "{"),
        owned("a", "x"),
    )
    assert (node("a").columns, node("a").owners) == ([], ["urn:li:corpuser:x"])


def test_a_hard_delete_removes_the_entity_until_it_is_written_again():
    ingest(owned("a", "x"), Proposal(urn("a"), "datasetKey", "{}", "DELETE"))
    with catalog() as opened, pytest.raises(IngestError, match="has been removed"):
        resolve(opened, "a")
    ingest(schema("a", id="int"))
    with catalog() as opened:
        assert resolve(opened, "a").owners == []


def test_an_assertion_shows_its_latest_run_whatever_the_order():
    test = "urn:li:assertion:1"
    ingest(
        aspect(test, "assertionInfo", customAssertion={"type": "unique", "entity": urn("a")}),
        aspect(test, "assertionRunEvent", timestampMillis=2, result={"type": "FAILURE"}),
        aspect(test, "assertionRunEvent", timestampMillis=1, result={"type": "SUCCESS"}),
    )
    with catalog() as opened:
        assert opened.tests(opened.node(urn("a"))) == [("unique", "FAILURE")]


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("[version=2.0].[type=Order].[type=array].[type=Line].lines.[type=int].sku", "lines.sku"),
        ("[version=2.0].[key=True].[type=string]", "[version=2.0].[key=True].[type=string]"),
        ("[Order Date]", "[Order Date]"),
    ],
)
def test_column_names(path, name):
    assert column_name(path) == name


@given(st.text("ab,() .é", min_size=1), st.text("ab,() .é", min_size=1))
def test_field_urns_come_apart_as_they_were_built(table, column):
    assert split_field_urn(field_urn(urn(table), column)) == (urn(table), column)


WORDS = st.sampled_from(
    "fields fieldPath upstreams dataset tags tag name op path value /tags /name add patch".split()  # noqa: SIM905
)
ANY_JSON = st.recursive(
    st.none() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=60)
@given(ANY_JSON)
def test_any_json_gives_facts_or_none(value):
    text = json.dumps(value)
    assert isinstance(patched(Facts(), text), Facts)
    assert all(isinstance(read_facts(urn("a"), name, text), Facts | None) for name in READ_ASPECTS)
