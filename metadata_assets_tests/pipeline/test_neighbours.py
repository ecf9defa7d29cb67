"""Recipes that are renamed, copied or deleted, in one home."""

import json
import shutil

import pytest

from metadata_assets.common.errors import IngestError
from metadata_assets_tests.pipeline.fakes import urn
from metadata_assets_tests.running import open_pipeline, sync, write_recipe

CONFIG = {"path": "in.json", "stateful_ingestion": {"enabled": True}}


def holds(folder, names):
    live = {"aspectName": "status", "aspect": {"json": {"removed": False}}}
    folder.mkdir(exist_ok=True)
    (folder / "in.json").write_text(json.dumps([{"entityUrn": urn(n), **live} for n in names]))


def removed(datahub):
    return "".join(n for n in "abc" if datahub.aspects[urn(n), "status"]["removed"])


@pytest.fixture
def first(tmp_path, datahub):
    holds(tmp_path / "x", "abc")
    sync(path := write_recipe(tmp_path / "x", "file", CONFIG, datahub.sink))
    return path


@pytest.mark.parametrize("by", ["file", "pipeline_name"])
def test_a_former_name_spares_nothing(first, datahub, by):
    if by == "file":
        renamed = first.rename(first.with_stem("renamed"))
    else:
        renamed = write_recipe(first.parent, "file", CONFIG, datahub.sink, pipeline_name="renamed")
    sync(renamed)
    holds(first.parent, "ab")
    sync(renamed)
    assert removed(datahub) == "c"


@pytest.mark.parametrize("is_on_another_machine", [False, True])
def test_a_recipe_in_use_spares_what_it_holds(first, datahub, is_on_another_machine):
    sync(second := write_recipe(first.parent, "file", CONFIG, datahub.sink, "second"))
    if is_on_another_machine:
        sync(first)
        first.unlink()
    holds(first.parent, "ab")
    counts = sync(second).readings[0].report.counts
    assert counts["entities spared because the recipe 'recipe' holds them"] == 1
    assert removed(datahub) == ""


def test_a_copy_in_another_project_cannot_remove_the_originals_entities(first, datahub, tmp_path):
    holds(tmp_path / "y", "ab")
    copy = tmp_path / "y" / first.name
    shutil.copy(first, copy)
    with pytest.raises(IngestError, match=r"already belongs to .*x/recipe\.yml.*pipeline_name"):
        sync(copy)
    assert (removed(datahub), sync(first).problems) == ("", "")

    open_pipeline(copy).accept_moved_source()
    assert (sync(copy).problems, removed(datahub)) == ("", "c")


def test_a_pipeline_name_runs_from_any_checkout(first, datahub, tmp_path):
    holds(tmp_path / "y", "abc")
    synced = sync(
        write_recipe(tmp_path / "y", "file", CONFIG, datahub.sink, pipeline_name="recipe")
    )
    assert (synced.problems, synced.sent) == ("", 0)
