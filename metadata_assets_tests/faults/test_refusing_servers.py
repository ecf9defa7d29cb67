"""429 storms, expired tokens and cut connections, for every source and sink that speaks HTTP."""

import re
from dataclasses import replace

import pytest

from metadata_assets.store.store import Store
from metadata_assets_tests.faults import connectors
from metadata_assets_tests.running import open_pipeline, sync, write_recipe
from metadata_assets_tests.servers.http_double import Disconnect, Reply
from metadata_assets_tests.sinks.openmetadata.support import file_recipe, records, table_urn

pytestmark = connectors.PYTEST_MARKS


def throttle(_request):
    return Reply({"message": "Too many requests"}, 429, {"Retry-After": "1"})


def expire(_request):
    return Reply({"message": "The token has expired"}, 401)


def hang_up(_request):
    raise Disconnect


FAULTS = {throttle: "429|Too many", expire: "401|expired", hang_up: "(?i)connect"}


def suffer(recipe, server, faults):
    for fault in faults:
        server.fault = fault
        synced = sync(recipe)
        assert re.search(FAULTS[fault], synced.problems), (fault, synced.problems)
        assert "Unexpected" not in synced.problems
        assert not (synced.sent or synced.set_aside)
    server.fault = lambda _: None


def content(synced):
    return {(row.urn, row.aspect): row.value for row in synced.current()}


@pytest.mark.parametrize("connect", connectors.HTTP_SOURCES)
def test_a_source_says_why_and_then_converges(request, tmp_path, connect):
    source = connect(request)
    recipe = write_recipe(tmp_path, source.type, source.config, **source.top_level)
    # Google's client retries the other two until two minutes have passed.
    suffer(recipe, source.server, [expire] if connect is connectors.dbt_gcs else FAULTS)

    recovered = sync(recipe)
    untroubled = sync(replace(open_pipeline(recipe), store=Store(tmp_path / "other home")))

    assert not recovered.problems
    assert content(recovered) == content(untroubled) != {}


@pytest.mark.parametrize("connect", connectors.SINKS)
def test_a_sink_says_why_and_then_converges(request, tmp_path, connect):
    sink = connect(request)
    table = records(table_urn("orders"), datasetProperties={"description": "Orders"})
    recipe = file_recipe(tmp_path, (sink.type, sink.config), table)
    suffer(recipe, sink.server, FAULTS)

    recovered = sync(recipe)

    assert (recovered.problems, recovered.sent, recovered.set_aside) == ("", 1, [])
