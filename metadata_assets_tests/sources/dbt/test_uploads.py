"""The sensor beside a job that uploads a run's artifacts one after another."""

import json
from itertools import count, permutations
from types import SimpleNamespace

import pytest

from metadata_assets.pipeline.planning import find_need
from metadata_assets.sources.dbt import arrival
from metadata_assets_tests.running import open_pipeline, sync
from metadata_assets_tests.sources.dbt import samples
from metadata_assets_tests.sources.dbt.test_stores import ORDERS, aws_credentials, recipe_for

CONTENTS = {
    "manifest": samples.manifest(ORDERS),
    "catalog": samples.catalog(),
    "run_results": samples.results((ORDERS, "success")),
}


class Bucket:
    def __init__(self, folder, server):
        self.now = 0
        self._server, self._name = server, server.new_bucket()
        self._recipe = recipe_for(folder, "s3", aws_credentials(server), self._name)
        self._cursor, self._uploads = "{}", count()
        for name in CONTENTS:
            self.upload("sales/2025-03-01", name)
            self.upload("stock", name)
        sync(self._recipe)

    def upload(self, folder, name):
        content = CONTENTS[name] + b" " * next(self._uploads)
        self._server.put(self._name, f"dbt/{folder}/{name}.json", content)

    def tick(self, after_seconds=30):
        """Whether a sensor that has just restarted launches a run."""
        self.now += after_seconds
        pipeline, cursor = open_pipeline(self._recipe), json.loads(self._cursor)
        is_needed = find_need(pipeline, cursor).stream is not None
        self._cursor = json.dumps(cursor)
        return is_needed and not sync(pipeline).problems


@pytest.fixture
def bucket(tmp_path, s3_server, monkeypatch):
    bucket = Bucket(tmp_path, s3_server)
    monkeypatch.setattr(arrival, "time", SimpleNamespace(time=lambda: bucket.now))
    return bucket


@pytest.mark.parametrize("folder", ["stock", "sales/2025-03-02"])
def test_the_last_upload_launches_the_one_run(bucket, folder):
    for order in list(permutations(CONTENTS))[2::-2]:
        ticks = []
        for name in order:
            bucket.upload(folder, name)
            ticks.append(bucket.tick(100))

        assert [*ticks, bucket.tick(1000)] == [False, False, True, False]


@pytest.mark.parametrize("folder", ["stock", "new_project"])
def test_artifacts_that_do_not_come_are_awaited_until_the_bucket_is_quiet(bucket, folder):
    bucket.upload(folder, "manifest")
    assert not bucket.tick()
    bucket.upload(folder, "run_results")

    assert [bucket.tick(70) for _ in range(4)] == [False, False, True, False]


def test_a_bucket_that_is_never_quiet_is_read_all_the_same(bucket):
    ticks = []
    for _ in range(4):
        bucket.upload("stock", "run_results")
        ticks.append(bucket.tick(300))

    assert ticks == [False, False, True, False]
