"""Starting an update and following it."""

from datetime import UTC, datetime

import pytest

from metadata_assets.common.errors import IngestError
from metadata_assets.sources.lakeflow import refreshing
from metadata_assets.sources.lakeflow.config import LakeflowConfig
from metadata_assets.sources.lakeflow.definition import RefreshWindow
from metadata_assets.sources.lakeflow.refreshing import require_open
from metadata_assets_tests.servers.http_double import Reply
from metadata_assets_tests.sources.lakeflow.samples import pipeline


@pytest.fixture
def refresh(workspace, monkeypatch):
    monkeypatch.setattr(refreshing.time, "sleep", lambda _: None)
    config = LakeflowConfig(**workspace.config)
    return lambda **choices: refreshing.refresh(config, "erp", lambda _: None, **choices)


@pytest.mark.parametrize(
    ("choices", "body"),
    [
        ({}, {"full_refresh": False}),
        ({"full_refresh": True}, {"full_refresh": True}),
        ({"tables": ["a"]}, {"refresh_selection": ["a"]}),
        ({"tables": ["a"], "full_refresh": True}, {"full_refresh_selection": ["a"]}),
    ],
)
def test_an_update_is_started_as_asked_and_followed(workspace, refresh, choices, body):
    workspace.add_pipeline(pipeline())

    assert refresh(**choices).state == "COMPLETED"
    assert [request.json() for request in workspace.writes] == [body | {"cause": "API_CALL"}]


@pytest.mark.parametrize(
    ("state", "message"), [("FAILED", "FAILED: Login failed. See"), ("CANCELED", "CANCELED. See")]
)
def test_an_update_that_does_not_complete_says_why(workspace, refresh, state, message):
    workspace.add_pipeline(pipeline())
    workspace.course = ["RUNNING", state]

    with pytest.raises(IngestError, match=message):
        refresh()


def test_an_active_update_is_followed_unless_another_kind_was_asked_for(workspace, refresh):
    active = workspace.add_update(workspace.add_pipeline(pipeline()), "QUEUED")

    with pytest.raises(IngestError, match="busy with another kind of update"):
        refresh(full_refresh=True)

    assert refresh().update_id == active["update_id"]
    assert not workspace.writes


def test_a_continuous_pipeline_is_followed_until_it_runs(workspace, refresh):
    workspace.add_pipeline(pipeline() | {"continuous": True})
    workspace.course = ["INITIALIZING", "RUNNING"]

    assert refresh().state == "RUNNING"


@pytest.mark.parametrize("status", [429, 503])
def test_following_outlasts_an_outage_but_not_for_ever(workspace, refresh, status):
    workspace.add_pipeline(pipeline())

    def outage(requests):
        replies = iter([Reply({}, status)] * requests)
        workspace.fault = lambda r: next(replies, None) if "/updates/" in r.path else None

    outage(20)
    assert refresh().state == "COMPLETED"
    outage(1000)
    with pytest.raises(IngestError, match="The update itself goes on"):
        refresh()


def test_a_pipeline_that_is_not_deployed_says_how_to_deploy_it(refresh):
    with pytest.raises(IngestError, match="lakeflow apply"):
        refresh()


def test_only_a_full_refresh_waits_for_the_window(workspace, refresh):
    closed = {"start_hour": (datetime.now(UTC).hour + 12) % 24}
    workspace.add_pipeline(pipeline(full_refresh_window=closed))

    with pytest.raises(IngestError, match="full_refresh_window is closed"):
        refresh(full_refresh=True)

    assert not workspace.writes
    assert refresh().state == "COMPLETED"


@pytest.mark.parametrize(
    ("now", "window", "refusal"),
    [
        ("2025-10-20T09:59Z", {"days_of_week": ["MONDAY"]}, None),
        ("2025-10-20T10:00Z", {"days_of_week": ["MONDAY"]}, "Monday 2025-10-27 at 09:00 UTC"),
        ("2025-10-20T10:00Z", {}, "Tuesday 2025-10-21 at 09:00 UTC"),
        ("2025-10-20T03:30Z", {"time_zone_id": "Asia/Kolkata"}, None),
        ("2025-10-20T03:29Z", {"time_zone_id": "+05:30"}, "Monday 2025-10-20 at 09:00"),
        ("2025-10-19T20:00Z", {"time_zone_id": "Pacific/Auckland", "days_of_week": "MONDAY"}, None),
        ("2025-10-20T09:00Z", {"time_zone_id": "Mars/Olympus"}, "Mars/Olympus is unknown"),
        ("2025-10-20T09:00Z", {"days_of_week": ["FUNDAY"]}, "names no known day"),
    ],
)
def test_the_window_is_an_hour_in_its_own_time_zone(now, window, refusal):
    try:
        require_open(RefreshWindow(start_hour=9, **window), datetime.fromisoformat(now))
    except IngestError as error:
        assert refusal and refusal in str(error)
    else:
        assert refusal is None
