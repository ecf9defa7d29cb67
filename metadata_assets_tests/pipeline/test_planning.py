import time

import pytest

from metadata_assets.common.errors import IngestError
from metadata_assets.pipeline.planning import find_need
from metadata_assets_tests.pipeline.fakes import MemorySink, MemorySource, entity, memory_pipeline
from metadata_assets_tests.running import sync


@pytest.fixture
def pipeline():
    return memory_pipeline(MemorySource(entity("a")), MemorySink())


@pytest.fixture
def need_after(pipeline, monkeypatch):
    def need_after(seconds):
        later = time.time() + seconds
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: later)
            need = find_need(pipeline, {})
        return "read" if need.stream else "publish" if need.publishing else None

    return need_after


def test_a_run_is_needed_only_when_something_is_new(pipeline, need_after):
    assert need_after(0) == "read"
    sync(pipeline)
    assert need_after(9999) is None
    pipeline.recipe.source.items = entity("b")
    assert need_after(0) == "read"


def test_a_failing_source_is_retried_ever_more_slowly(pipeline, need_after):
    pipeline.recipe.source.items = [IngestError("down")]
    sync(pipeline)
    assert [need_after(0), need_after(61)] == [None, "read"]
    sync(pipeline)
    assert [need_after(61), need_after(121)] == [None, "read"]


def test_a_partial_failure_does_not_hold_up_other_changes(pipeline, need_after):
    pipeline.recipe.source.items = [*entity("a"), "one bucket is unreadable"]
    sync(pipeline)
    assert need_after(0) is None
    pipeline.recipe.source.items += entity("b")
    assert need_after(0) == "read"


def test_a_refused_row_is_retried_after_its_back_off(pipeline, need_after):
    pipeline.recipe.source.items = entity("a", x="bad")
    sync(pipeline)
    assert [need_after(0), need_after(61)] == [None, "publish"]


def test_a_dead_destination_is_retried_after_its_back_off(pipeline, need_after):
    pipeline.recipe.sink.writes_until_outage = 0
    sync(pipeline)
    assert [need_after(0), need_after(61)] == [None, "publish"]
