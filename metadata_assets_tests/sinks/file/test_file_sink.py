import json
import subprocess

import pytest

from metadata_assets.common.errors import IngestError, RecipeError
from metadata_assets.pipeline.checking import check
from metadata_assets.pipeline.verification import verify
from metadata_assets_tests.running import open_pipeline, sync, write_recipe
from metadata_assets_tests.servers.support import corpus, tool


def status(name, removed=False):
    value = {"json": {"removed": removed}}
    return {"entityUrn": f"urn:li:tag:{name}", "aspectName": "status", "aspect": value}


def copy(tmp_path, records):
    (tmp_path / "in.json").write_text(json.dumps(records))
    sink = ("file", {"filename": str(tmp_path / "out" / "out.json")})
    return sync(write_recipe(tmp_path, "file", {"path": "in.json"}, sink))


def written(tmp_path):
    records = json.loads((tmp_path / "out" / "out.json").read_text())
    return {item["entityUrn"]: item["aspect"]["json"]["removed"] for item in records}


def test_a_private_file_stays_private(tmp_path):
    copy(tmp_path, [status("a")])
    (output := tmp_path / "out" / "out.json").chmod(0o600)
    assert copy(tmp_path, [status("b")]).sent == 1
    assert output.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("path", ["out", "out/*.json"])
def test_the_output_is_never_read_back_as_input(tmp_path, path):
    (folder := tmp_path / "out").mkdir()
    recipe = write_recipe(
        tmp_path, "file", {"path": path}, ("file", {"filename": str(folder / "out.json")})
    )
    for removed in (False, True):
        (folder / "a.json").write_text(json.dumps([status("a", removed)]))
        sync(recipe)
        assert written(tmp_path) == {"urn:li:tag:a": removed}


def test_the_input_is_never_replaced(tmp_path):
    path = str(tmp_path / "in.json")
    with pytest.raises(RecipeError, match="that is the source's file"):
        sync(write_recipe(tmp_path, "file", {"path": path}, ("file", {"filename": path})))


@pytest.mark.parametrize("has_run", [False, True])
def test_a_file_belongs_to_one_recipe_while_that_exists(tmp_path, has_run):
    first = copy(tmp_path, [status("a")]).pipeline.recipe
    (tmp_path / "other.json").write_text(json.dumps([status("b")]))
    source, sink = {"path": "other.json"}, ("file", {"filename": first.sink.address()})
    if has_run:
        sync(write_recipe(tmp_path, "file", source, name="second"))
    second = write_recipe(tmp_path, "file", source, sink, "second")

    with pytest.raises(RecipeError, match=r"out\.json is the output of .*recipe\.yml"):
        check(open_pipeline(second))
    with pytest.raises(IngestError, match="is the output of"):
        sync(second)
    assert (written(tmp_path), sync(first.path).problems) == ({"urn:li:tag:a": False}, "")

    first.path.unlink()
    sync(second)
    assert written(tmp_path) == {"urn:li:tag:b": False}


def test_the_file_holds_the_complete_state_after_a_small_change(tmp_path):
    copy(tmp_path, [status("a"), status("b")])
    assert copy(tmp_path, [status("a", removed=True), status("b")]).sent == 1
    assert written(tmp_path) == {"urn:li:tag:a": True, "urn:li:tag:b": False}


def test_a_deleted_file_comes_back_and_leftovers_go(tmp_path):
    copy(tmp_path, [status("a")])
    (tmp_path / "out" / "out.json").rename(tmp_path / "out" / "out.json.00.partial")
    copy(tmp_path, [status("a")])
    assert written(tmp_path) == {"urn:li:tag:a": False}
    assert [file.name for file in (tmp_path / "out").iterdir()] == ["out.json"]


def test_verify_notices_an_edited_file(tmp_path):
    pipeline = copy(tmp_path, [status("a"), status("b")]).pipeline
    assert verify(pipeline).matches
    (tmp_path / "out" / "out.json").write_text(json.dumps([status("a", True), status("c")]))
    assert verify(pipeline).examples == {
        "different": ["status of urn:li:tag:a"],
        "missing": ["status of urn:li:tag:b"],
        "extra": ["status of urn:li:tag:c"],
    }


def test_datahub_reads_what_we_write_of_the_corpus(tmp_path):
    output = tmp_path / "out.json"
    source = {"path": str(corpus("datahub") / "[bc]*" / "*.json.gz")}
    synced = sync(write_recipe(tmp_path, "file", source, ("file", {"filename": str(output)})))
    script = (
        "import sys, pathlib; from datahub.ingestion.source.file import read_metadata_file;"
        "print(len(list(read_metadata_file(pathlib.Path(sys.argv[1])))))"
    )
    read = subprocess.check_output([tool("datahub/bin/python"), "-c", script, output], text=True)
    assert int(read) == len(synced.current()) > 3000
