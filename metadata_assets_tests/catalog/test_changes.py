import time
from datetime import UTC, datetime, timedelta

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from metadata_assets.catalog.changes import changes
from metadata_assets.catalog.differences import differences
from metadata_assets.model.batch import Proposal
from metadata_assets.store import upkeep
from metadata_assets.store.store import Store
from metadata_assets_tests.catalog.building import aspect, ingest, owned, patch, schema, urn


def test_says_what_changed_field_by_field():
    ingest(schema("a", id="int", gone="text", same="date"))
    ingest(schema("a", same="date", id="bigint", new="text"))
    latest, earliest = changes(Store())
    assert (latest.action, earliest.action) == ("changed", "added")
    assert [field[:2] for field in latest.fields] == [
        ("fields[id].nativeDataType", "changed"),
        ("fields[gone]", "removed"),
        ("fields[new]", "added"),
    ]
    assert latest.fields[0][2:] == ("int", "bigint")


def test_merges_recipes_by_time_and_filters_by_time_and_entity(monkeypatch):
    start = datetime.now(UTC).replace(microsecond=0)
    for hours, (name, recipe) in enumerate([("a", "one"), ("b", "two"), ("c", "one")]):
        monkeypatch.setattr(time, "time", (start + timedelta(hours=hours)).timestamp)
        ingest(owned(name, "x"), aspect(name, "datasetProfile", rowCount=1), recipe=recipe)
    assert [change.urn for change in changes(Store())] == [urn("c"), urn("b"), urn("a")]
    assert [c.recipe for c in changes(Store(), since=start + timedelta(hours=1))] == ["one", "two"]
    assert [change.logged_at for change in changes(Store(), urns=[urn("a")])] == [start]


def test_patches_malformed_values_and_mere_reorderings():
    ingest(owned("a", "x", "y"), Proposal(urn("a"), "status", "{oops"))
    ingest(owned("a", "y", "x"), patch("a", "globalTags", {"op": "remove", "path": "/tags/t"}))
    assert [(change.action, change.fields[0][:2]) for change in changes(Store())] == [
        ("patched", ("tags.t", "removed")),
        ("added", ("", "changed")),
        ("added", ("owners[urn:li:corpuser:x]", "added")),
    ]


def test_says_when_the_earlier_value_has_been_compacted_away():
    ingest(owned("a", "x"))
    log = ingest(owned("a", "y")).log()
    upkeep.prune(log, [log.end_row], lambda batch: pa.repeat(False, len(batch)))
    assert [change.action for change in changes(Store())] == ["replaced"]


FIELDS = st.lists(
    st.fixed_dictionaries({"fieldPath": st.sampled_from("abc"), "n": st.integers(0, 2)})
)


@given(FIELDS, FIELDS)
def test_no_difference_is_lost(before, after):
    def by_name(fields):
        return sorted(fields, key=lambda field: field["fieldPath"])

    found = list(differences({"fields": before}, {"fields": after}))
    assert bool(found) == (by_name(before) != by_name(after))
