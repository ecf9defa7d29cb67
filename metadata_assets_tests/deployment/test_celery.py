"""PostgreSQL, S3, Redis and two Celery workers that share no folder."""

from datetime import timedelta

import pytest

from metadata_assets.pipeline.status import delivery
from metadata_assets.sources.datahub import table_windows
from metadata_assets_tests.deployment.cluster import Cluster
from metadata_assets_tests.running import open_pipeline
from metadata_assets_tests.servers import redis
from metadata_assets_tests.servers.aspect_table_migration import NOTE, dataset, notes, on_postgres
from metadata_assets_tests.servers.support import wait_until

PATIENCE_SECONDS = 500


@pytest.mark.slow
@pytest.mark.timeout(2 * PATIENCE_SECONDS)
@on_postgres
def test_a_worker_is_killed_and_the_destination_ends_as_on_one_machine(
    shared, redis_url, migration, tmp_path, monkeypatch
):
    monkeypatch.setattr(table_windows, "SMALLEST_WINDOW", 400)
    migration.table.load(notes(1_200, step=timedelta(minutes=1)))
    migration.table.write(dataset("t3"), NOTE, {"n": "né\u0000wer"}, at=notes(4)[3].createdon)
    recipe = migration.recipe(include_all_versions=True)

    with Cluster(tmp_path, recipe, redis_url) as cluster:
        workers = {name: cluster.start_worker(name) for name in ("first", "second")}
        cluster.wait_for_workers(*workers)
        with cluster.launched() as launcher:

            def worker_that_is_staging():
                assert launcher.poll() is None, cluster.log("launcher").read_text()
                delegations = (
                    event.engine_event_data.metadata.get("Celery worker")
                    for event in cluster.events()
                    if event.is_engine_event and "_stage[" in (event.step_key or "")
                )
                return next((worker.text.split("@")[0] for worker in delegations if worker), None)

            victim = wait_until(worker_that_is_staging, "staging", PATIENCE_SECONDS)
            cluster.kill(workers[victim])
            cluster.start_worker("replacement", f"{__package__}.impatient_worker")
            assert launcher.wait(PATIENCE_SECONDS) == 0, cluster.log("launcher").read_text()

        assert redis.PASSWORD not in repr(cluster.events())
        assert cluster.windows_read_by_workers() == {delivery(open_pipeline(recipe)).windows} == {4}
    assert not [*tmp_path.rglob("*.parquet"), *tmp_path.rglob("*.staged")]
    assert migration.received() == migration.stored()

    on_several = writes_by_aspect(migration.destination)
    migration.destination.writes.clear()
    for name in shared:
        monkeypatch.delenv(name)
    migration.sync(include_all_versions=True)
    assert on_several == writes_by_aspect(migration.destination)


def writes_by_aspect(destination):
    values = {}
    for write in destination.writes:
        values.setdefault((write.urn, write.aspect), []).append(write.value)
    return values
