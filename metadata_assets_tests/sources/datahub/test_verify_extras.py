"""What `verify` says of things that only the destination of a migration has."""

import json

import pytest

from metadata_assets.common import entity_listing
from metadata_assets.pipeline.verification import verify
from metadata_assets_tests.servers.aspect_table_migration import (
    LIVE,
    NOTE,
    REMOVED,
    dataset,
    notes,
    on_sqlite,
)
from metadata_assets_tests.servers.http_double import Reply

pytestmark = on_sqlite


@pytest.fixture
def copied(migration):
    migration.table.load(notes(5))
    migration.table.write("urn:li:customThing:a", NOTE, {})
    migration.sync()
    return migration


def extras(verification):
    assert verification.matches
    lines = map(json.loads, verification.full_list.read_text().splitlines())
    return sorted((line["urn"], line["aspect"]) for line in lines)


def test_live_entities_that_the_source_lacks_are_extra(copied, datahub, monkeypatch):
    monkeypatch.setattr(entity_listing, "URNS_PER_LISTING", 2)
    copied.table.delete(dataset("t4"))
    datahub.put("urn:li:customThing:b", NOTE, {})
    datahub.put("urn:li:tag:bare", "tagKey", {"name": "bare"})
    datahub.put(dataset("deleted"), "status", REMOVED)

    found = verify(copied.pipeline(), repair=True)

    assert extras(found) == [
        ("urn:li:customThing:b", NOTE),
        (dataset("t4"), NOTE),
        ("urn:li:tag:bare", "tagKey"),
    ]
    assert found.steps[-1].report.counts == {"entities that only the destination has": 3}
    (vanished,) = found.steps[-1].report.warnings.values()
    assert vanished.examples == [dataset("t4")]
    assert copied.sync().sent == 0


def test_what_the_recipe_leaves_out_is_no_extra(copied, datahub):
    datahub.put("urn:li:dataHubSecret:own", "dataHubSecretValue", {})
    datahub.put(dataset("t0"), "testResults", {})
    found = verify(copied.pipeline(urn_pattern={"deny": [".*t1"]}))
    assert (extras(found), found.steps[-1].report.counts) == ([], {})


def test_an_entity_that_only_the_search_index_still_has_is_no_extra(copied, datahub):
    datahub.put(dataset("soft"), "status", REMOVED)
    stale = Reply({"entities": [{"urn": dataset("soft")}, {"urn": dataset("hard")}]})
    datahub.fault = lambda request: stale if request.path.endswith("/dataset") else None
    assert extras(verify(copied.pipeline())) == []


@pytest.mark.parametrize(
    ("kind", "status", "warnings", "listed"),
    [("chart", 400, 0, 1), ("chart", 403, 1, 1), ("dataset", 403, 1, 0)],
)
def test_a_listing_that_is_refused_is_a_warning(copied, datahub, kind, status, warnings, listed):
    datahub.put("urn:li:tag:own", "status", LIVE)
    datahub.fault = lambda request: Reply(status=status) if request.path.endswith(kind) else None
    found = verify(copied.pipeline())
    assert (len(found.steps[-1].report.warnings), len(extras(found))) == (warnings, listed)
