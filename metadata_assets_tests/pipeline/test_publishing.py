import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metadata_assets.common.errors import IngestError, RecipeError
from metadata_assets.common.options import AllowDeny
from metadata_assets.model.batch import Proposal
from metadata_assets.pipeline import compaction
from metadata_assets.pipeline.extraction import ReadChoices, extract
from metadata_assets.pipeline.publishing import publish
from metadata_assets.pipeline.rehearsal import rehearse
from metadata_assets.pipeline.verification import verify
from metadata_assets_tests.pipeline.fakes import (
    MemorySink,
    MemorySource,
    entity,
    memory_pipeline,
    urn,
)
from metadata_assets_tests.running import sync


@pytest.fixture
def source():
    return MemorySource(entity("a", x="1") + entity("b", x="1"))


@pytest.fixture
def sink():
    return MemorySink()


@pytest.fixture
def pipeline(source, sink):
    return memory_pipeline(source, sink)


def read(pipeline, **choices):
    return extract(pipeline, pipeline.streams["aspects"], ReadChoices(**choices))


def writes_of_x(sink, name="a"):
    return [write[2:] for write in sink.writes if write[:2] == (urn(name), "x")]


def test_nothing_changed_nothing_sent(pipeline, source):
    assert [sync(pipeline).sent, sync(pipeline).sent] == [4, 0]
    source.items = entity("a", x="2") + entity("b", x="1")
    assert sync(pipeline).sent == 1


@pytest.mark.parametrize("state", [{"enabled": False}, {"ignore_old_state": True}])
def test_without_state_everything_is_sent_in_full_each_time(sink, state):
    pipeline = memory_pipeline(MemorySource(entity("a", x="1"), **state), sink)
    assert [sync(pipeline).sent, sync(pipeline).sent] == [2, 2]
    assert writes_of_x(sink) == [("1", None), ("1", None)]


def test_a_refused_row_is_retried_until_it_is_taken(pipeline, source, sink):
    source.items = entity("a", x="bad") + entity("b", x="1")
    first = sync(pipeline)
    assert (first.sent, [(row.aspect, row.reason) for row in first.set_aside]) == (
        3,
        [("x", "it is bad")],
    )
    assert sync(pipeline).set_aside[0].attempts == 2
    sink.refuses = lambda value: False
    assert sync(pipeline, patient=True).sent == 0
    taken = sync(pipeline)
    assert (taken.sent, taken.set_aside, sink.held[urn("a"), "x"]) == (1, [], "bad")


def test_a_newer_value_retires_a_refused_one_and_patches_past_it(pipeline, source, sink):
    for value in ("1", "bad", "bad too"):
        source.items = entity("a", x=value)
        synced = sync(pipeline)
    assert len(synced.set_aside) == 1
    sink.refuses = lambda value: False
    source.items = entity("a", x="2")
    assert sync(pipeline).set_aside == pipeline.state.set_aside() == []
    assert writes_of_x(sink) == [("1", None), ("2", "1")]


def test_a_dismissed_row_is_left_alone(pipeline, source, sink):
    source.items = entity("a", x="bad")
    sync(pipeline)
    assert pipeline.state.dismiss() == 1
    sink.refuses = lambda value: False
    synced = sync(pipeline)
    assert (synced.sent, synced.set_aside) == (0, [])


def test_verify_excuses_only_the_very_value_that_was_dismissed(pipeline, source):
    source.items = entity("a", x="bad")
    sync(pipeline)
    pipeline.state.dismiss()
    assert verify(pipeline).matches
    source.items = entity("a", x="mended")
    assert not verify(pipeline).matches


def test_a_new_destination_gets_the_present_state_from_the_log_alone(pipeline, source):
    sync(pipeline)
    source.items = entity("a", x="2") + entity("b", x="1")
    sync(pipeline)
    source.items = [IngestError("the source has been switched off")]
    other = MemorySink("other")
    assert publish(memory_pipeline(source, other)).rows == 4
    assert writes_of_x(other) == [("2", None)]


def test_resend_refills_a_wiped_destination_even_if_interrupted(pipeline, sink):
    sync(pipeline)
    before = dict(sink.held)
    sink.held.clear()
    sink.writes_until_outage = 1
    assert "went away" in publish(pipeline, resend=True).error
    sink.writes_until_outage = None
    publish(pipeline)
    assert sink.held == before


def test_rows_held_back_by_a_filter_arrive_when_it_widens(source, sink):
    source.mirrors = True
    pipeline = memory_pipeline(source, sink)
    read(pipeline)
    source.denied = [urn("a")]
    assert sync(pipeline).sent == 2
    assert writes_of_x(sink) == []
    source.denied = []
    sync(pipeline)
    assert writes_of_x(sink) == [("1", None)]


def test_a_filter_for_one_run_removes_nothing(sink):
    source = MemorySource(entity("a") + entity("b") + entity("c"), enabled=True)
    sync(pipeline := memory_pipeline(source, sink))
    source.items = entity("a", x="1") + entity("b", x="1")
    assert read(pipeline, urn_pattern=AllowDeny(deny=[".*,b,"])).rows == 1
    assert sync(pipeline).logged == 2


def test_a_dry_run_counts_and_leaves_nothing_behind(pipeline, source, sink, home):
    sync(pipeline)
    files = {path: path.stat().st_size for path in (home / "logs").rglob("*.parquet")}
    original, source.items = source.items, entity("a", x="2") + entity("b", x="1")
    with rehearse(pipeline) as rehearsal:
        assert rehearsal.would_send.preview == [(urn("a"), "x", "2")]
    assert {path: path.stat().st_size for path in (home / "logs").rglob("*.parquet")} == files
    source.items = original
    assert (sync(pipeline).sent, len(sink.writes)) == (0, 4)


def test_repair_sends_only_what_is_missing_or_different(pipeline, sink):
    sync(pipeline)
    del sink.held[urn("a"), "x"]
    sink.held[urn("b"), "x"] = "edited"
    found = verify(pipeline, repair=True)
    listed = [json.loads(line)["kind"] for line in found.full_list.read_text().splitlines()]
    assert (found.matches, listed) == (False, ["missing", "different"])
    assert publish(pipeline).rows == 2
    assert verify(pipeline).matches


def test_a_name_stays_with_its_source_unless_that_has_moved(pipeline, source):
    sync(pipeline)
    source.address = "elsewhere"
    with pytest.raises(RecipeError, match=r"already belongs.*pipeline_name.*--source-moved"):
        pipeline.record()
    pipeline.accept_moved_source()
    assert (sync(pipeline).problems, sync(pipeline).sent) == ("", 0)


def test_the_run_id_is_stamped_and_the_no_op_mark_stripped(pipeline, source):
    stored = {"runId": "old", "lastObserved": 5, "properties": {"isNoOp": "true", "k": "é"}}
    source.items = [Proposal(urn("a"), "x", "1", system_metadata=json.dumps(stored))]
    stamped = json.loads(sync(pipeline).current()[0].system_metadata)
    assert stamped.pop("runId").startswith("memory-")
    assert stamped == {"lastObserved": 5, "properties": {"k": "é"}}


class PatchedSink(MemorySink):
    """Holds sets of letters, and changes them only by the difference that it is told of."""

    is_down = False

    def publish(self, backlog, report):
        if self.is_down:
            raise IngestError("the destination is down")
        return super().publish(backlog, report)

    def letters(self):
        held = {}
        for entity_urn, _, value, previous in self.writes:
            new, old = set(value), set(previous or "")
            held[entity_urn] = (held.get(entity_urn, set()) - (old - new)) | (new - old)
        return held


letters = st.sets(st.sampled_from("pqr!")).map(lambda chosen: "".join(sorted(chosen)))
rounds = st.tuples(letters, letters, st.sampled_from(["hold", "send", 0, 1]))


@settings(max_examples=40)
@given(st.lists(rounds, max_size=7))
def test_patches_converge_through_outages_refusals_and_backlogs(history):
    with tempfile.TemporaryDirectory() as folder:
        source, sink = MemorySource(), PatchedSink()
        sink.refuses = lambda value: "!" in value
        pipeline = memory_pipeline(source, sink, folder=Path(folder))
        for a, b, publishing in [*history, ("pq", "", "send")]:
            source.items = [Proposal(urn("a"), "x", a), Proposal(urn("b"), "x", b)]
            read(pipeline)
            if publishing != "hold":
                sink.writes_until_outage = None if publishing == "send" else publishing
                publish(pipeline)
        assert sink.letters() == {urn("a"): {"p", "q"}, urn("b"): set()}
        assert pipeline.state.set_aside() == []


turns = st.tuples(letters, letters, st.sampled_from([0, 0, 1]), st.sampled_from([0, 0, 1]))


@settings(max_examples=40)
@given(st.lists(turns, max_size=8))
def test_patches_converge_on_destinations_that_leave_and_return_to_a_pruned_log(history):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(compaction, "DAY_SECONDS", -1)  # everything is old, and pruned every time
        source, sinks = MemorySource(), [PatchedSink("first"), PatchedSink("second")]
        pipelines = [memory_pipeline(source, sink, folder=Path(folder)) for sink in sinks]
        for a, b, turn, is_down in [*history, ("pq", "", 0, False), ("pq", "", 1, False)]:
            source.items = [Proposal(urn("a"), "x", a), Proposal(urn("b"), "x", b)]
            sinks[turn].refuses = lambda value: "!" in value
            sinks[turn].is_down = is_down
            sync(pipelines[turn])
        assert [sink.letters() for sink in sinks] == 2 * [{urn("a"): {"p", "q"}, urn("b"): set()}]
