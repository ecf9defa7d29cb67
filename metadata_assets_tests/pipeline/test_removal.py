import pytest

from metadata_assets.common.errors import IngestError
from metadata_assets.model.batch import Proposal
from metadata_assets.pipeline.extraction import extract
from metadata_assets.sources.base import Unread, Unreadable
from metadata_assets_tests.pipeline.fakes import (
    MemorySink,
    MemorySource,
    entity,
    memory_pipeline,
    urn,
)
from metadata_assets_tests.running import sync

TAGS = '{"tags":[{"tag":"urn:li:tag:t"}]}'


def entities(names):
    return [proposal for name in names for proposal in entity(name)]


def removed(sink):
    gone = [key[0] for key, value in sink.held.items() if value == '{"removed":true}']
    return "".join(name for name in "abcde" if urn(name) in gone)


def after(first, second, **options):
    source, sink = MemorySource(first, **options), MemorySink()
    sync(pipeline := memory_pipeline(source, sink))
    source.items = second
    return sync(pipeline), sink


def test_a_vanished_entity_is_soft_deleted_once_and_can_return():
    synced, sink = after(entities("abc"), entities("ab"), enabled=True)
    assert (removed(sink), sync(synced.pipeline).sent) == ("c", 0)
    synced.pipeline.recipe.source.items = entities("abc")
    sync(synced.pipeline)
    assert removed(sink) == ""


@pytest.mark.parametrize(
    "options",
    [{}, {"enabled": True, "remove_stale_metadata": False}, {"enabled": False}],
)
def test_removal_follows_datahubs_rules_for_when_it_is_on(options):
    assert removed(after(entities("abc"), entities("ab"), **options)[1]) == ""


@pytest.mark.parametrize(
    "second",
    [
        [*entities("ab"), "a listing failed"],
        [*entities("ab"), IngestError("the connection broke")],
        [*entities("ab"), Unread([urn("c")])],
        [*entities("ab"), Unreadable("c", "it timed out", urn("c"))],
        [],
    ],
)
def test_a_failed_read_never_looks_like_a_deletion(second):
    assert removed(after(entities("abc"), second, enabled=True)[1]) == ""


def test_removal_stops_at_the_threshold_and_additions_do_not_count():
    synced, sink = after(entities("abcde"), entities("aVWXYZ"), enabled=True)
    assert removed(sink) == ""
    assert "4 of 5 entities are gone" in synced.problems
    assert "4 of 5 entities are gone" in sync(synced.pipeline).problems  # as a sensor retries
    assert removed(sink) == ""
    lenient = MemorySource(entities("aVWXYZ"), enabled=True, fail_safe_threshold=80)
    assert sync(memory_pipeline(lenient, sink)).problems == ""
    assert removed(sink) == "bcde"


def test_a_last_tag_goes_even_when_removal_is_off():
    _, sink = after(entity("a", globalTags=TAGS), entity("a"))
    assert sink.writes[-1] == (urn("a"), "globalTags", '{"tags":[]}', TAGS)


def test_an_entity_that_we_only_annotated_loses_our_part_and_stays():
    annotated = Proposal(urn("c"), "globalTags", TAGS)
    _, sink = after([*entities("ab"), annotated], entities("ab"), enabled=True)
    assert (removed(sink), sink.held[urn("c"), "globalTags"]) == ("", '{"tags":[]}')


def test_a_mirror_reports_a_vanished_aspect_and_leaves_it():
    synced, _ = after(entity("a", globalTags=TAGS), entity("a"), mirrors=True, enabled=True)
    assert synced.sent == 0
    assert f"left at the destination: globalTags of {urn('a')}" in synced.warnings


def test_a_mirrored_entity_without_a_status_is_revived():
    everything = [Proposal(urn(name), "x", "1") for name in "abc"]
    synced, sink = after(everything, everything[:2], mirrors=True, enabled=True)
    assert removed(sink) == "c"
    synced.pipeline.recipe.source.items = everything
    assert (sync(synced.pipeline).sent, removed(sink), sync(synced.pipeline).sent) == (1, "", 0)


def test_narrowing_a_mirror_removes_nothing():
    synced, sink = after(entities("abc"), entities("abc"), mirrors=True, enabled=True)
    synced.pipeline.recipe.source.denied = [urn("c")]
    assert (sync(synced.pipeline).sent, removed(sink)) == (0, "")


@pytest.mark.parametrize("late", ["an outage", "a resend"])
def test_a_late_removal_spares_an_entity_that_has_moved_to_another_recipe(late):
    sink = MemorySink()
    sources = [MemorySource(entities(names), enabled=True) for names in ("abcd", "e")]
    old, new = (memory_pipeline(source, sink, f"r{n}") for n, source in enumerate(sources))
    sync(old)
    sources[0].items, sources[1].items = entities("ab"), entities("ce")
    if late == "an outage":
        extract(old, *old.streams.values())
    else:
        sync(old)
    sync(new)
    sync(old, resend=late == "a resend")
    assert removed(sink) == "d"
    sources[1].items = entities("e")
    sync(new)
    assert removed(sink) == "cd"


def test_an_entity_goes_only_when_the_last_recipe_lets_go():
    sink = MemorySink()
    sources = [MemorySource(entities("abc"), enabled=True) for _ in range(2)]
    pipelines = [memory_pipeline(source, sink, f"r{n}") for n, source in enumerate(sources)]
    for pipeline in pipelines:
        sync(pipeline)
    outcomes = []
    for source, pipeline in zip(sources, pipelines, strict=True):
        source.items = entities("ab")
        sync(pipeline)
        outcomes.append(removed(sink))
    assert outcomes == ["", "c"]
