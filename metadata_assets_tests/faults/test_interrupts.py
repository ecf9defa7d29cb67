"""Ctrl-C and cancelling, while a server holds a request and never answers."""

import signal
import threading
from contextlib import contextmanager

import dagster as dg
import pytest
from dagster._core.test_utils import instance_for_test
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._core.workspace.load_target import ModuleTarget
from dagster_graphql.test.utils import execute_dagster_graphql

from metadata_assets.defs.instance import open_instance
from metadata_assets.pipeline.extraction import extract
from metadata_assets_tests.running import COMMAND, open_pipeline, sync, write_recipe
from metadata_assets_tests.servers.http_double import Disconnect
from metadata_assets_tests.servers.support import running, wait_until

pytestmark = pytest.mark.slow

TOPICS = ("orders", "payments")
FOR_EVER = 3000  # seconds: no timeout of the recipe's can be what ends a run here

LAUNCH = """mutation($selector: JobOrPipelineSelector!) {
  launchRun(executionParams: {selector: $selector}) { ... on LaunchRunSuccess { run { id } } }
}"""
TERMINATE = "mutation($id: String!) { terminateRun(runId: $id) { __typename } }"


@pytest.fixture
def recipe(tmp_path, pulsar, datahub):
    for topic in TOPICS:
        pulsar.create(topic)
    source = {"web_service_url": pulsar.url, "timeout": FOR_EVER}
    sink = "datahub-rest", {"server": datahub.url, "timeout_sec": FOR_EVER}
    return write_recipe(tmp_path, "pulsar", source, sink)


@contextmanager
def hanging(server, holds):
    """Yields an event that is set once a request is being held."""
    holding, released = threading.Event(), threading.Event()

    def hold(request):
        if holds(request):
            holding.set()
            released.wait()
            raise Disconnect

    server.fault = hold
    try:
        yield holding
    finally:
        server.fault = lambda _: None
        released.set()


def is_write(request):
    return request.method == "POST"


def is_schema(request):
    return request.path.endswith("/schema")


@contextmanager
def held_command(recipe, server, holds):
    log = recipe.with_suffix(".log")
    # A test run in the background would pass on its ignoring of SIGINT.
    listening = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with (
        hanging(server, holds) as holding,
        running([*COMMAND, "run", recipe], log, **listening) as process,
    ):
        wait_until(lambda: holding.is_set() or process.poll() is not None, "a request")
        yield process, log


def assert_converges(recipe, datahub):
    assert not sync(recipe).problems
    described = {urn for urn, aspect in datahub.aspects if aspect == "datasetProperties"}
    assert len(described) == len(TOPICS)


@pytest.mark.parametrize(("server", "holds"), [("pulsar", is_schema), ("datahub", is_write)])
def test_ctrl_c_exits_with_one_line_and_closes_its_run(request, recipe, datahub, server, holds):
    with held_command(recipe, request.getfixturevalue(server), holds) as (process, log):
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 130

    assert log.read_text() == "recipe\nInterrupted. Nothing is lost: run again to go on.\n"
    with open_instance() as instance:
        assert [run.is_failure_or_canceled for run in instance.get_runs()] == [True]
    assert_converges(recipe, datahub)


def test_a_run_of_the_command_can_be_cancelled_from_the_ui(recipe, datahub):
    with held_command(recipe, datahub, is_write) as (process, log), open_instance() as instance:
        (run,) = instance.get_runs()
        instance.report_run_canceling(run)
        assert process.wait(120) == 130
        assert instance.get_run_by_id(run.run_id).status == dg.DagsterRunStatus.CANCELED

    assert log.read_text() == "recipe\nCancelled. Nothing is lost: run again to go on.\n"
    assert_converges(recipe, datahub)


def test_a_launched_run_can_be_cancelled_from_the_ui(recipe, datahub, monkeypatch):
    pipeline = open_pipeline(recipe)
    for stream in pipeline.streams.values():
        extract(pipeline, stream)
    monkeypatch.setenv("METADATA_ASSETS_RECIPES", str(recipe))
    target = ModuleTarget("metadata_assets.defs.code_location", None, None, "ours")
    job = {"repositoryLocationName": "ours", "repositoryName": "__repository__"}
    with (
        hanging(datahub, is_write) as holding,
        instance_for_test(synchronous_run_coordinator=True) as instance,
        WorkspaceProcessContext(instance, target) as workspace,
    ):
        ui = workspace.create_request_context()
        selector = job | {"jobName": "recipe_publish_job"}
        launched = execute_dagster_graphql(ui, LAUNCH, {"selector": selector})
        run_id = launched.data["launchRun"]["run"]["id"]
        wait_until(holding.is_set, "a write")
        execute_dagster_graphql(ui, TERMINATE, {"id": run_id})
        wait_until(lambda: not pipeline.is_busy(), "the run to let go of its lock")
        wait_until(lambda: instance.get_run_by_id(run_id).is_finished, "the run to end")
        assert instance.get_run_by_id(run_id).status == dg.DagsterRunStatus.CANCELED

    assert_converges(recipe, datahub)
