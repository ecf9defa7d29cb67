"""The sensor beside a dbt command, which writes its artifacts one after another."""

import json
import os

import pytest

from metadata_assets_tests.running import sync, write_recipe
from metadata_assets_tests.sources.dbt import samples

ORDERS = samples.model("orders")


class Target:
    def __init__(self, folder):
        self._folder = folder
        self.write("first", "manifest", "graph_summary", "run_results")
        config = {f"{name}_path": f"{folder}/{name}.json" for name in ("manifest", "catalog")}
        config |= {"run_results_paths": f"{folder}/run_results.json", "target_platform": "postgres"}
        self._pipeline = sync(write_recipe(folder, "dbt", config)).pipeline

    def write(self, invocation, *names, which="build", version="1.10.0"):
        contents = {
            "manifest": samples.manifest(ORDERS),
            "run_results": samples.results((ORDERS, "success"), which=which),
            "catalog": samples.catalog(),
        }
        for name in names:
            document = {"_invocation_id": invocation}
            if name in contents:
                document = json.loads(contents[name])
                document["metadata"] |= {"invocation_id": invocation, "dbt_version": version}
            (self._folder / f"{name}.json").write_text(json.dumps(document))

    def age(self, name, seconds):
        path = self._folder / f"{name}.json"
        os.utime(path, (path.stat().st_mtime - seconds,) * 2)

    def tick(self):
        """Whether the sensor launched a run."""
        return samples.has_news(self._pipeline) and not sync(self._pipeline).problems


@pytest.fixture
def target(tmp_path):
    return Target(tmp_path)


@pytest.mark.parametrize(("which", "last"), [("build", []), ("generate", ["catalog"])])
def test_one_command_is_one_run(target, which, last):
    ticks = []
    for name in ["manifest", "graph_summary", "manifest", "run_results", *last]:
        target.write("second", name, which=which)
        ticks.append(target.tick())

    assert ticks.pop() and not any(ticks) and not target.tick()


def test_results_are_read_before_the_next_command_replaces_them(target):
    target.write("second", "manifest", "graph_summary", "run_results")
    target.write("third", "manifest", "graph_summary")

    assert target.tick()


@pytest.mark.parametrize(("written", "seconds"), [([], 60), (["graph_summary"], 3 * 3600)])
def test_a_command_that_writes_no_results_is_not_awaited_for_ever(target, written, seconds):
    target.write("second", "manifest", *written)
    target.age("manifest", seconds)

    assert target.tick()


@pytest.mark.parametrize("last", [[], ["catalog"]])
def test_one_fusion_command_is_one_run(target, last):
    target.write("first", "run_results", "manifest", *last, version="2.0.0")
    target.age("manifest", 60)
    assert target.tick()

    ticks = []
    for name in ["run_results", "run_results", "manifest", *last]:
        target.write("second", name, version="2.0.0")
        ticks.append(target.tick())

    assert ticks.pop() and not any(ticks) and not target.tick()


def test_fusions_results_are_read_though_no_manifest_follows(target):
    target.write("first", "manifest", version="2.0.0")
    target.write("second", "run_results", version="2.0.0")
    target.age("manifest", 7200)
    target.age("run_results", 3600)

    assert target.tick()
