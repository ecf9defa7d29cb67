from dataclasses import replace
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from metadata_assets.common.kafka import TopicState
from metadata_assets.sources.datahub.kafka_windows import count, plan, span_of


def state(end, first=(), topic_id="one"):
    firsts = dict.fromkeys(range(len(end)), 0) | dict(enumerate(first))
    return TopicState("events", topic_id, firsts, dict(enumerate(end)))


def planned_and_read(windows, topic):
    by_key = {window.key: window for window in [*windows, *plan(windows, topic)]}
    return [replace(w, due=False, position=w.bounds["end"]) for w in by_key.values()]


def test_keys_name_the_first_offsets():
    keys = [window.key for window in plan([], state([200_100, 200], first=[100, 200]))]
    assert keys == ["from offset 100+200", "from offset 100100+200"]
    assert plan([], state([5] * 30, first=[2] * 30))[0].key == "from offset 60 over 30 partitions"


def test_a_first_copy_is_about_ten_windows_however_large():
    assert len(plan([], state([3_000_000_000, 17, 1_000_000_000]))) in (10, 11)


def test_nothing_new_plans_nothing():
    assert plan(planned_and_read([], state([7, 0])), state([7, 0])) == []


def test_a_year_of_syncing_makes_tens_of_windows():
    windows = []
    for day in range(1, 366):
        windows = planned_and_read(windows, state([day * 150_000, day * 50_000]))
    assert 20 < len(windows) < 70


def test_offsets_that_went_back_mean_a_new_topic_even_without_ids():
    old, new = plan(planned_and_read([], state([9], topic_id="")), state([4], topic_id=""))
    assert span_of(old).gone
    assert (new.key, span_of(new).start) == ("from offset 0 of topic 2", {0: 0})


def test_a_cluster_that_withholds_the_id_for_once_has_the_same_topic():
    assert plan(planned_and_read([], state([9])), state([9], topic_id="")) == []


growth = st.lists(st.sampled_from([0, 1, 99_999, 100_000, 333_333]), min_size=1, max_size=6)


@given(st.lists(st.tuples(growth, st.floats(0, 1)), min_size=1, max_size=8))
def test_windows_tile_the_topic_through_growth_retention_and_added_partitions(steps):
    windows, first, end, origin = [], {}, {}, None
    for added, expired_share in steps:
        for partition, amount in enumerate(added):
            end[partition] = end.get(partition, 0) + amount
            first[partition] = max(first.get(partition, 0), int(end[partition] * expired_share))
        origin = origin or dict(first)
        before = windows
        windows = planned_and_read(windows, state(end.values(), first.values()))

        spans = [span_of(window) for window in windows]
        assert spans[0].start == dict.fromkeys(spans[0].start, 0) | origin
        assert all(count(a.end, b.start) == count(b.start, a.end) == 0 for a, b in pairwise(spans))
        assert count(spans[-1].end, end) == 0
        assert sum(span.size for span in spans) == count(origin, end)
        assert windows[: max(len(before) - 1, 0)] == before[:-1]
        if before:
            assert count(spans[len(before) - 1].end, span_of(before[-1]).end) == 0
