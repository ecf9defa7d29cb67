import json

import pytest

from metadata_assets.pipeline.verification import verify
from metadata_assets.store.log import Log
from metadata_assets_tests.pipeline.fakes import urn
from metadata_assets_tests.servers import datahub_double
from metadata_assets_tests.servers.http_double import Reply
from metadata_assets_tests.sinks.datahub.rest_support import Publisher, row, rows


def differences(publish, **options):
    verification = verify(publish.pipeline, **options)
    assert verification.completed
    lines = map(json.loads, verification.full_list.read_text().splitlines())
    return sorted((line["kind"], line["urn"], line["aspect"]) for line in lines)


def profile(time_ms, **fields):
    return row("a", "datasetProfile", {"timestampMillis": time_ms, **fields})


def test_what_the_server_rewrites_or_adds_is_no_difference(datahub):
    publish = Publisher(datahub)
    publish(
        row("a", "ownership", {"owners": [{"owner": "ann", "type": "NONE"}], "ownerTypes": {}}),
        row("a", "versionProperties", {"sortId": "1", "isLatest": False}),
        row("a", "custom", {"text": "é🦆", "number": 1}),
    )
    datahub.put(urn("a"), "custom", {"number": 1.0, "text": "é🦆"})
    assert differences(publish) == []


def test_missing_different_and_extra_are_found_and_the_first_two_repaired(datahub):
    publish = Publisher(datahub)
    publish(*rows(450))
    datahub.delete(urn("t1"))
    datahub.put(urn("t2"), "status", {"removed": True})
    datahub.put(urn("t449"), "custom", {})
    datahub.put(urn("not_ours"), "custom", {})
    extra = ("extra", urn("t449"), "custom")
    assert differences(publish, repair=True) == [
        ("different", urn("t2"), "status"),
        extra,
        ("missing", urn("t1"), "status"),
    ]
    assert sum("batchGet" in request.path for request in datahub.requests) == 3
    assert publish().sent == 2
    assert differences(publish) == [extra]


def test_an_entity_spread_over_the_log_has_each_extra_reported_once(datahub, monkeypatch):
    scan = Log.current
    monkeypatch.setattr(
        Log, "current", lambda *a, **k: (b[i : i + 1] for b in scan(*a, **k) for i in range(len(b)))
    )
    publish = Publisher(datahub)
    publish(row("a", "first"), row("b"), row("a", "last"))
    datahub.put(urn("a"), "custom", {})
    assert differences(publish) == [("extra", urn("a"), "custom")]


def test_what_could_not_be_delivered_is_missing(datahub):
    publish = Publisher(datahub)
    publish(row("a,b"), row("good"))
    assert differences(publish) == [("missing", urn("a,b"), "status")]


def test_an_entity_that_the_server_will_not_read_does_not_hide_the_others(datahub):
    publish = Publisher(datahub)
    publish(*rows(8))
    datahub.fault = lambda request: Reply(status=400) if b"t5," in request.body else None
    assert differences(publish) == [("missing", urn("t5"), "status")]


def test_events_are_compared_across_pages(datahub, monkeypatch):
    monkeypatch.setattr("metadata_assets.sinks.datahub.rest_reader.MAX_EVENTS_READ", 4)
    monkeypatch.setattr(datahub_double, "MAX_EVENTS_READ", 4)
    publish = Publisher(datahub)
    events = [profile(n // 2, messageId=f"é{n}") for n in range(11)]
    publish(*events, profile(50, rowCount=1), profile(50, rowCount=2))
    assert differences(publish) == []

    datahub.put(urn("a"), "datasetProfile", {"timestampMillis": 50, "rowCount": 3})
    publish.source.items.append(profile(60))
    kinds = [kind for kind, _, _ in differences(publish, repair=True)]
    assert kinds == ["different", "missing"]
    publish()
    assert differences(publish) == []


@pytest.mark.parametrize("status", [401, 403, 500])
def test_a_failed_read_is_never_a_list_of_missing_aspects(datahub, status):
    publish = Publisher(datahub)
    publish(*rows(3))
    datahub.fault = lambda request: Reply(status=status) if request.body else None
    verification = verify(publish.pipeline)
    assert f"HTTP {status}" in verification.steps[-1].error
    assert not verification.counts
