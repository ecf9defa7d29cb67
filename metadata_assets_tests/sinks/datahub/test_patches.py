import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metadata_assets.pipeline.verification import verify
from metadata_assets.sinks.datahub.patches import patches
from metadata_assets_tests.pipeline.fakes import urn
from metadata_assets_tests.servers.datahub_double_patches import apply_patch
from metadata_assets_tests.sinks.datahub.rest_support import Publisher, row

STAMP = {"time": 0, "actor": "urn:li:corpuser:unknown"}


def columns(names):
    kinds = {"upstreamType": "FIELD_SET", "downstreamType": "FIELD"}
    return [{**kinds, "upstreams": names, "downstreams": ["total"]}] if names else []


# For each aspect, how to write a list of names into it.
WRITERS = {
    "globalTags": lambda names: {"tags": [{"tag": name} for name in names]},
    "glossaryTerms": lambda names: {"terms": [{"urn": n} for n in names], "auditStamp": STAMP},
    "ownership": lambda names: {
        "owners": [{"owner": "ann", "type": "CUSTOM", "typeUrn": name} for name in names]
    },
    "domains": lambda names: {"domains": names},
    "upstreamLineage": lambda names: {
        "upstreams": [{"dataset": name, "type": "TRANSFORMED"} for name in names],
        "fineGrainedLineages": columns(names),
    },
    "dataJobInputOutput": lambda names: {
        "inputDatasets": names,
        "outputDatasets": [],
        "outputDatasetEdges": [{"destinationUrn": name} for name in names],
        "fineGrainedLineages": columns(names),
    },
}


def names_in(value):
    """How often each name occurs. The server's own index of owners is left out."""
    text = json.dumps({name: part for name, part in value.items() if name != "ownerTypes"})
    return {name: text.count(f'"{name}"') for name in ("kept", "old/~1", "new", "theirs", "too")}


@pytest.mark.parametrize("version", ["v1.6.0", "v1.1.0"])
@pytest.mark.parametrize("aspect", WRITERS)
def test_only_our_own_items_come_and_go(datahub, aspect, version):
    write, key, datahub.version = WRITERS[aspect], (urn("a"), aspect), version
    datahub.put(*key, write(["theirs", "too"]))
    publish = Publisher(datahub, merges=True)

    assert publish(row("a", aspect, write(["kept", "old/~1"]))).set_aside == []
    assert names_in(datahub.aspects[key]) == names_in(write(["theirs", "too", "kept", "old/~1"]))

    assert publish(row("a", aspect, write(["kept", "new"]))).set_aside == []
    assert names_in(datahub.aspects[key]) == names_in(write(["theirs", "too", "kept", "new"]))
    assert verify(publish.pipeline).matches

    datahub.put(*key, write(["theirs", "new"]))
    assert verify(publish.pipeline).counts == {("different", "dataset", aspect): 1}


@pytest.mark.parametrize("aspect", WRITERS)
def test_a_patch_can_create_the_aspect(datahub, aspect):
    value = WRITERS[aspect](["new"])
    assert Publisher(datahub, merges=True)(row("a", aspect, value)).set_aside == []
    assert names_in(datahub.aspects[urn("a"), aspect]) == names_in(value)


def test_adding_nothing_sends_nothing_and_verifies(datahub):
    publish = Publisher(datahub, merges=True)
    publish(row("a", "globalTags", {"tags": []}))
    assert datahub.writes == []
    assert verify(publish.pipeline).matches


def test_a_migration_replaces_whole_lists(datahub):
    datahub.put(urn("a"), "domains", {"domains": ["theirs"]})
    Publisher(datahub)(row("a", "domains", {"domains": ["ours"]}))
    assert datahub.aspects[urn("a"), "domains"] == {"domains": ["ours"]}


names = st.lists(st.text("ab/~01é", min_size=1, max_size=3), unique=True, max_size=4)


@given(st.sampled_from(["globalTags", "ownership", "domains"]), st.lists(names, max_size=4))
def test_patches_reach_each_value_even_when_applied_twice(aspect, steps):
    write, previous = WRITERS[aspect], None
    held = write(["theirs"])
    for step in steps:
        value = json.dumps(write(step))
        for patch in patches(aspect, value, previous) * 2:
            held = apply_patch(aspect, held, json.loads(patch))
        previous = value
        (items,), (expected,) = held.values(), write([*step, "theirs"]).values()
        assert sorted(items, key=str) == sorted(expected, key=str)
