import shutil
import tempfile
from pathlib import Path

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metadata_assets.common.errors import IngestError
from metadata_assets.model.batch import Proposal, make_batch, to_batches, to_proposals
from metadata_assets.store import key_index, tables, upkeep
from metadata_assets.store.appender import Appender
from metadata_assets.store.store import Store
from metadata_assets_tests.pipeline.fakes import MemorySource, memory_pipeline


@pytest.fixture
def pipeline():
    return memory_pipeline(MemorySource())


def append(pipeline, *batches):
    with Appender(pipeline.log()) as appender:
        for proposals in batches:
            for batch in to_batches(proposals):
                appender.append(batch)
        appender.commit()


def values(batches):
    return [proposal.value for batch in batches for proposal in to_proposals(batch)]


def value(text, urn="urn:li:tag:t", **fields):
    return Proposal(urn, "a", text, **fields)


def test_a_b_a_keeps_all_three_and_drops_only_repeats(pipeline):
    append(pipeline, map(value, "AAB"), map(value, "BA"))
    append(pipeline, [value("A", system_metadata='{"runId":"other"}')])
    assert values(pipeline.log().scan()) == list("ABA")


def test_an_event_is_logged_once_and_replaces_nothing(pipeline):
    events = [Proposal("urn:li:tag:t", "operation", text) for text in "ABA"]
    append(pipeline, events)
    append(pipeline, events)
    assert values(pipeline.log().current()) == list("AB")


def test_history_never_lands_on_a_later_value(pipeline):
    first, second = value("A", version=1, changed_at_ms=1), value("B", version=2, changed_at_ms=2)
    append(pipeline, [first, value("B", changed_at_ms=2)])
    third = value("C", version=3, changed_at_ms=3)
    append(pipeline, [first, second, third, value("D", changed_at_ms=4)])
    append(pipeline, [first, second, third, value("D", changed_at_ms=4)])
    assert values(pipeline.log().scan()) == list("ABCD")


writes = st.tuples(st.sampled_from("uvwxyz"), st.sampled_from("ABC"))
commits = st.lists(st.lists(writes, max_size=8), max_size=3)


@settings(max_examples=25)
@given(st.lists(st.tuples(commits, st.booleans()), max_size=8))
def test_the_log_agrees_with_a_dictionary(steps):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(key_index, "MERGE_STEP", 2)
        patch.setattr(upkeep, "SMALL_SEGMENTS_TO_MERGE", 3)
        pipeline = memory_pipeline(MemorySource(), folder=Path(folder))
        history, newest = [], {}
        for batches, lose_index in steps:
            append(pipeline, *([value(text, urn) for urn, text in batch] for batch in batches))
            for urn, text in (write for batch in batches for write in batch):
                if urn not in newest or history[newest[urn]][1] != text:
                    history.append((urn, text, newest.get(urn)))
                    newest[urn] = len(history) - 1
            upkeep.merge_small_segments(pipeline.log())
            if lose_index:
                shutil.rmtree(Path(folder) / "derived", ignore_errors=True)

        log = pipeline.log()
        rows = [row for batch in log.scan() for row in batch.to_pylist()]
        assert [(row["urn"], row["value"], row["previous_row"]) for row in rows] == history
        assert values(log.current()) == [history[row][1] for row in sorted(newest.values())]
        latest = {(urn, "a"): history[row][1] for urn, row in newest.items()}
        assert log.latest((urn, "a") for urn in "uvwxyz") == latest


def test_rows_are_found_by_number_across_segments(pipeline):
    for start in (0, 6000):
        append(pipeline, [value(str(n), f"urn:li:tag:{n}") for n in range(start, start + 6000)])
    log = pipeline.log()
    assert values(log.take([11_999, 5999, 6000, 3, 99_999])) == ["3", "5999", "6000", "11999"]
    assert values(log.scan(4999, 6001)) == [str(n) for n in range(4999, 6001)]


def test_uncommitted_rows_leave_nothing_behind(pipeline, home):
    with Appender(pipeline.log()) as appender:
        appender.append(make_batch(["urn:li:tag:t"], ["a"], ["A"]))
    assert list((home / "logs" / "recipe").iterdir()) == []
    append(pipeline, [value("A")])
    assert values(pipeline.log().scan()) == ["A"]


def test_a_writer_that_lost_its_lock_cannot_commit(pipeline):
    with Appender(pipeline.log()) as late:
        late.append(make_batch(["urn:li:tag:t"], ["a"], ["old"]))
        append(pipeline, [value("new")])
        with pytest.raises(IngestError, match="Another run"):
            late.commit()
    upkeep.tidy(log := pipeline.log())
    assert (values(log.scan()), len(log.folder.sizes())) == (["new"], 1)


def test_a_reader_follows_a_compaction(pipeline):
    for n in range(upkeep.SMALL_SEGMENTS_TO_MERGE):
        append(pipeline, [value(str(n))])
    reader = pipeline.log().scan()
    first = next(reader)
    upkeep.merge_small_segments(pipeline.log())
    assert len(pipeline.log().segments) == 1
    assert values([first, *reader]) == [str(n) for n in range(upkeep.SMALL_SEGMENTS_TO_MERGE)]


def test_duckdb_reads_the_log(pipeline, home):
    append(pipeline, map(value, "AB"))
    query = "select value from read_parquet(?) order by row"
    assert duckdb.execute(query, [f"{home}/logs/recipe/*.parquet"]).fetchall() == [("A",), ("B",)]


def test_a_newer_format_is_refused_by_name(pipeline):
    with pipeline.store.database.transaction() as connection:
        connection.execute(tables.format_version.update().values(version=99))
    with pytest.raises(IngestError, match=r"format 99.*Upgrade"):
        Store()
