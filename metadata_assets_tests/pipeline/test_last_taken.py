"""`--resend` while a changed list of tags is set aside."""

import json

import pytest

from metadata_assets_tests.pipeline.fakes import MemorySource, entity, memory_pipeline, urn
from metadata_assets_tests.running import open_pipeline, sync, write_recipe

KEY = urn("a"), "globalTags"


def tags(*names):
    return {"tags": [{"tag": f"urn:li:tag:{name}"} for name in names]}


@pytest.mark.parametrize("is_wiped", [False, True])
@pytest.mark.parametrize("taken_by", ["the resend", "a retry", "a newer value"])
def test_a_dropped_tag_still_goes(tmp_path, datahub, taken_by, is_wiped):
    sink = open_pipeline(write_recipe(tmp_path, "file", {"path": "x"}, datahub.sink)).recipe.sink
    pipeline = memory_pipeline(source := MemorySource([]), sink)

    def run(*names, refused=False, resend=False):
        source.items = entity("a", globalTags=json.dumps(tags(*names)))
        datahub.objection = lambda write: 422 if refused and write.aspect == "globalTags" else None
        assert bool(sync(pipeline, resend=resend).set_aside) == refused
        return {tag["tag"][11:] for tag in datahub.aspects.get(KEY, tags())["tags"]}

    run("kept", "dropped")
    run("kept", "never", refused=True)
    run("kept", "new", refused=True)
    if is_wiped:
        datahub.wipe()
    if taken_by != "the resend":
        run("kept", "new", refused=True, resend=True)
    last = "newer" if taken_by == "a newer value" else "new"
    assert run("kept", last, resend=taken_by == "the resend") == {"kept", last}

    datahub.put(*KEY, tags("kept", last, "dropped"))  # now a person's
    assert run("kept", last, resend=True) == {"kept", last, "dropped"}
