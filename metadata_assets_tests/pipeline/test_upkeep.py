import json
import time

import pytest

from metadata_assets.model.batch import Proposal
from metadata_assets.pipeline.compaction import DAY_SECONDS
from metadata_assets.pipeline.extraction import extract
from metadata_assets.pipeline.publishing import publish
from metadata_assets.sinks.file.sink import FileSink, FileSinkConfig
from metadata_assets_tests.pipeline.fakes import (
    MemorySink,
    MemorySource,
    entity,
    memory_pipeline,
    urn,
)
from metadata_assets_tests.running import sync


@pytest.fixture
def pipeline():
    return memory_pipeline(MemorySource(), MemorySink())


@pytest.fixture
def pass_days(monkeypatch):
    def pass_days(days):
        earlier = time.time
        monkeypatch.setattr(time, "time", lambda: earlier() + days * DAY_SECONDS)

    return pass_days


def write(pipeline, *values):
    for value in values:
        pipeline.recipe.source.items = [Proposal(urn("a"), "x", value)]
        synced = sync(pipeline)
    return synced


def logged(pipeline):
    return {
        row["row"]: row["value"] for batch in pipeline.log().scan() for row in batch.to_pylist()
    }


def test_values_replaced_long_ago_are_dropped_and_rows_keep_their_numbers(pipeline, pass_days):
    write(pipeline, "1", "2", "3")
    pass_days(60)
    write(pipeline, "4")
    assert len(logged(pipeline)) == 4
    pass_days(60)
    write(pipeline, "4")
    assert logged(pipeline) == {2: "3", 3: "4"}


def test_a_former_destination_keeps_only_its_base_and_is_patched_from_it(pipeline, pass_days):
    former = memory_pipeline(pipeline.recipe.source, MemorySink("former"))
    write(former, "1", "2")
    write(pipeline, "3", "4", "5")
    pass_days(100)
    write(pipeline, "6")
    assert list(logged(pipeline).values()) == ["2", "5", "6"]

    newcomer = memory_pipeline(pipeline.recipe.source, MemorySink("newcomer"))
    publish(newcomer)
    assert [change[2:] for change in newcomer.recipe.sink.writes] == [("6", None)]

    (warning,) = publish(former).report.warnings.values()
    assert warning.examples == ["2 rows"]
    assert [change[2:] for change in former.recipe.sink.writes[2:]] == [("5", "2"), ("6", "5")]
    pass_days(100)
    publish(former)
    assert list(logged(pipeline).values()) == ["6"]


def test_a_former_destination_is_patched_from_before_what_it_refused(pipeline, pass_days):
    former = memory_pipeline(pipeline.recipe.source, MemorySink("former"))
    write(former, "1", "bad")
    write(pipeline, "2", "3", "4")
    pass_days(100)
    publish(pipeline)
    assert list(logged(pipeline).values()) == ["1", "bad", "4"]
    publish(former)
    assert former.recipe.sink.writes[-1][2:] == ("4", "1")


def test_a_filter_holds_back_only_its_own_rows(pipeline, pass_days):
    source, sink = pipeline.recipe.source, pipeline.recipe.sink
    source.mirrors = True
    source.items = [Proposal(urn(name), "operation", name) for name in "ab"]
    extract(pipeline, pipeline.streams["aspects"])
    source.denied = [urn("b")]
    write(pipeline, "1", "2", "3")
    pass_days(100)
    publish(pipeline)
    assert list(logged(pipeline).values()) == ["b", "3"]
    source.denied = []
    publish(pipeline)
    assert sink.held[urn("b"), "operation"] == "b"


def test_a_file_keeps_its_old_events(tmp_path, pass_days):
    file = tmp_path / "out.json"
    pipeline = memory_pipeline(MemorySource(), FileSink(FileSinkConfig(filename=str(file))))
    pipeline.recipe.source.items = [Proposal(urn("a"), "operation", '{"timestampMillis":1}')]
    sync(pipeline)
    pass_days(100)
    write(pipeline, "1", "2")
    assert [record["aspectName"] for record in json.loads(file.read_text())] == ["operation", "x"]


def test_the_base_of_a_refused_value_is_kept(pipeline, pass_days):
    write(pipeline, "1", "bad")
    pass_days(100)
    write(pipeline, "bad", "2")
    assert pipeline.recipe.sink.writes[-1][2:] == ("2", "1")


def test_frequent_syncs_do_not_multiply_files(pipeline, home):
    write(pipeline, *map(str, range(40)))
    assert len(list((home / "logs" / "recipe").iterdir())) < 16
    assert len(list((home / "derived").rglob("*.run"))) < 6
    assert list(logged(pipeline).values()) == list(map(str, range(40)))


def test_a_missing_segment_is_replaced_from_the_source(pipeline, home):
    write(pipeline, "1", "2")
    (home / "logs" / "recipe" / pipeline.log().segments[-1].file).unlink()
    synced = write(pipeline, "1")
    assert "segment was corrupt, missing or cut short" in synced.warnings
    assert (synced.problems, pipeline.recipe.sink.held[urn("a"), "x"]) == ("", "1")
    assert write(pipeline, "1").sent == 0


def test_a_corrupt_segment_is_named_and_the_next_run_converges(home):
    source = MemorySource(entity("a", x="1" * 500))
    sync(memory_pipeline(source))
    (file,) = (home / "logs" / "recipe").iterdir()
    content = bytearray(file.read_bytes())
    content[40:60] = bytes(20)
    file.write_bytes(content)

    pipeline = memory_pipeline(source, MemorySink())
    assert f"{file} cannot be read" in publish(pipeline).error
    assert sync(pipeline).problems == ""
    assert pipeline.recipe.sink.held[urn("a"), "x"] == "1" * 500
    assert file.with_suffix(".parquet.damaged").exists()
