"""Windows staged by workers, and the extraction that commits them."""

import json
import re
import sys
from dataclasses import replace
from types import SimpleNamespace

import dagster as dg
import pytest

from metadata_assets import build_definitions
from metadata_assets.common.errors import IngestError
from metadata_assets.defs.executors import configured_executor
from metadata_assets.pipeline.extraction import ReadChoices, extract
from metadata_assets.pipeline.fan_out import committing, share_out, stage
from metadata_assets.pipeline.publishing import publish
from metadata_assets.pipeline.windows import load_windows
from metadata_assets.sources.datahub import kafka_windows, table_windows
from metadata_assets.store.store import Store
from metadata_assets_tests.defs.driving import Deployment
from metadata_assets_tests.deployment.machines import BY_WORKERS
from metadata_assets_tests.recipes.test_transformers import tagging, tags
from metadata_assets_tests.running import open_pipeline, sync, write_recipe
from metadata_assets_tests.servers.aspect_table_migration import NOTE, dataset, notes, on_sqlite
from metadata_assets_tests.servers.kafka_change_log import ChangeLog
from metadata_assets_tests.servers.kafka_schemas import change


@pytest.fixture
def migration(migration, monkeypatch):
    """Thirty rows in three windows."""
    monkeypatch.setattr(table_windows, "SMALLEST_WINDOW", 10)
    migration.table.load(notes(30))
    return migration


class Run:
    """Each step opens the recipe anew, as it would on another machine."""

    def __init__(self, source, keys=None, run_id="run", **options):
        self.options, self._source = options, source
        self._choices, self._id = ReadChoices(keys), run_id
        self.windows = share_out(*self._stream(), self._choices, run_id).windows

    def _stream(self):
        pipeline = open_pipeline(self._source.recipe(**self.options))
        return pipeline, next(iter(pipeline.streams.values()))

    def stage(self, *numbers):
        for number in numbers:
            assert not stage(*self._stream(), self._id, number).error
        return self

    def commit(self):
        pipeline, stream = self._stream()
        result = extract(pipeline, stream, committing(pipeline, self._choices, self._id))
        assert not (result.error or publish(pipeline).error)
        return result


def logged(pipeline):
    columns = ["urn", "aspect", "value", "version", "changed_at"]
    return [row for batch in pipeline.log().scan(columns=columns) for row in batch.to_pylist()]


@on_sqlite
@pytest.mark.parametrize("staged", [(2, 1, 0), (0, 2), (1,)])
@pytest.mark.parametrize("stateful", [{}, {"ignore_old_state": True}])
def test_the_log_is_the_same_whichever_workers_finish(migration, home, staged, stateful):
    result = Run(migration, stateful_ingestion=stateful).stage(*staged).commit()
    assert result.report.counts[BY_WORKERS] == len(staged)
    assert [row["urn"] for row in logged(migration.pipeline())] == [row.urn for row in notes(30)]
    assert migration.received() == migration.stored()
    assert not list(home.rglob("*.staged"))
    assert migration.sync().sent == 0
    assert not migration.poll().changed


def logged_on_one_machine(recipe):
    alone = replace(open_pipeline(recipe), store=Store(recipe.parent / "other home"))
    assert not extract(alone, next(iter(alone.streams.values()))).error
    return logged(alone)


@on_sqlite
@pytest.mark.parametrize("staged", [(3, 2, 1, 0), (0, 2)])
def test_transformers_give_what_they_give_on_one_machine(migration, staged):
    # Its other aspect is in the first window, whose worker cannot know of this one.
    migration.table.write(dataset("t0"), "globalTags", tags("real"))
    config, sink = migration.table.config(), migration.destination.sink
    recipe = write_recipe(migration.folder, "datahub", config, sink, transformers=tagging("new"))

    result = Run(SimpleNamespace(recipe=lambda: recipe)).stage(*staged).commit()

    assert result.report.counts[BY_WORKERS] == len(staged)
    assert logged(open_pipeline(recipe)) == logged_on_one_machine(recipe)
    assert migration.destination.history[dataset("t0"), "globalTags"] == [tags("real", "new")]
    assert migration.received()[dataset("t29"), "globalTags"] == tags("new")
    assert sync(recipe).sent == 0


@pytest.fixture
def change_log(kafka_mock, schema_registry, tmp_path, monkeypatch):
    """Thirty messages in three windows, with two values of one aspect and one that is garbled."""
    monkeypatch.setattr(kafka_windows, "SMALLEST_WINDOW", 10)
    log = ChangeLog(kafka_mock, schema_registry, tmp_path, "MetadataChangeLog")
    old, new = (change(dataset("t"), "globalTags", tags(name)) for name in ("old", "new"))
    log.write(old, *range(13), new)
    log.write(*range(13, 20), b"garbled", *range(20, 27), partition=1)
    return log


@pytest.mark.parametrize("staged", [(2, 1, 0), (0, 2), (1,)])
def test_a_topic_gives_what_it_gives_on_one_machine(change_log, staged):
    result = Run(change_log).stage(*staged).commit()

    assert (result.report.counts[BY_WORKERS], result.rows) == (len(staged), 29)
    recipe = change_log.recipe()
    assert logged(open_pipeline(recipe)) == logged_on_one_machine(recipe)
    again = sync(recipe)
    assert again.logged == 0
    assert [json.loads(r.value) for r in again.current() if r.urn == dataset("t")] == [tags("new")]
    assert [record.locator.split(" of ")[0] for record in again.set_aside] == [
        "partition 1, offset 7"
    ]


def test_events_written_while_workers_read_are_taken_too(change_log):
    run = Run(change_log).stage(0, 1, 2)
    change_log.write(27, 28)
    result = run.commit()
    assert (result.report.counts[BY_WORKERS], result.rows) == (3, 31)


@on_sqlite
def test_staged_rows_never_overwrite_a_later_reading(migration):
    late = Run(migration).stage(0, 1, 2)
    migration.table.write(dataset("t3"), NOTE, {"n": "newer"})
    migration.sync()
    assert late.commit().report.counts[BY_WORKERS] == 0
    assert migration.received()[dataset("t3"), NOTE] == {"n": "newer"}


@on_sqlite
def test_a_later_plan_takes_over(migration):
    first = Run(migration).stage(0)
    second = Run(migration, run_id="second").stage(0, 1, 2)
    first.stage(1)
    assert second.commit().report.counts[BY_WORKERS] == 3
    assert first.commit().rows == 0


@on_sqlite
def test_a_window_that_grew_meanwhile_is_read_to_its_new_end(migration):
    migration.table.delete(dataset("t29"))
    run = Run(migration).stage(0, 1, 2)
    migration.table.write(dataset("t3"), NOTE, {"n": "newer"})
    assert run.commit().report.counts[BY_WORKERS] == 2
    assert migration.received() == migration.stored()


@on_sqlite
def test_a_recipe_edited_meanwhile_gets_nothing_that_it_now_denies(migration):
    run = Run(migration).stage(0, 1, 2)
    run.options["urn_pattern"] = {"deny": [".*,t3,.*"]}
    assert run.commit().rows == 29


@on_sqlite
def test_a_damaged_staged_window_is_read_again(migration, home):
    run = Run(migration).stage(1)
    [file] = home.rglob("*.staged")
    file.write_bytes(file.read_bytes()[:40] + b"\xff" * 20 + file.read_bytes()[60:])
    assert "staged window was damaged" in str(run.commit().report.warnings)
    assert migration.received() == migration.stored()


@on_sqlite
def test_what_a_worker_sets_aside_or_leaves_out_is_reported(migration):
    migration.table.write(dataset("broken"), NOTE, "{not json")
    migration.table.write("urn:li:dataHubSecret:s", "dataHubSecretValue", {"value": "x"})
    result = Run(migration).stage(0, 1, 2, 3).commit()
    assert result.report.counts[BY_WORKERS] == 4
    assert [n for label, n in result.report.counts.items() if "dataHubSecret" in label] == [1]
    [record] = migration.pipeline().state.set_aside("aspects")
    assert (record.urn, record.attempts) == (dataset("broken"), 1)


@on_sqlite
def test_materializing_old_keys_reads_them_again_and_runs_on_to_the_present(migration):
    pipeline = migration.sync().pipeline
    keys = [window.key for window in load_windows(pipeline, pipeline.streams["aspects"])]
    migration.table.write(dataset("t25"), NOTE, {"n": "rolled back"}, at=notes(30)[25].createdon)
    migration.table.write(dataset("new"), NOTE, {})
    result = Run(migration, keys[1:]).stage(0, 1, 2).commit()
    assert (result.report.counts[BY_WORKERS], result.rows) == (3, 2)
    assert migration.received() == migration.stored()


@on_sqlite
def test_the_graph_serves_the_sensor_the_ui_and_a_dry_run(migration, monkeypatch):
    monkeypatch.setenv("METADATA_ASSETS_EXECUTOR", "multiprocess")
    deployment = Deployment(build_definitions(migration.recipe()), dg.DagsterInstance.ephemeral())

    def staging_steps(run):
        assert run.success
        return sum("_stage[" in event.step_key for event in run.get_step_success_events())

    assert list(map(staging_steps, deployment.tick_and_run("recipe_sensor"))) == [3]
    assert migration.received() == migration.stored()
    keys = deployment.instance.get_dynamic_partitions("recipe_aspects")
    materialized = deployment.instance.get_materialized_partitions(
        dg.AssetKey(["recipe", "aspects"])
    )
    assert materialized == set(keys)
    assert staging_steps(deployment.launch("recipe_aspects_job", keys[:2])) == 2

    migration.table.write(dataset("t3"), NOTE, {"n": "newer"})
    config = {"recipe__aspects": {"dry_run": True}}
    assert staging_steps(deployment.launch("recipe_aspects_job", keys[1:], config=config)) == 0
    assert migration.received() != migration.stored()
    assert deployment.tick_and_run("recipe_sensor")[0].success
    assert migration.received() == migration.stored()


@pytest.mark.parametrize("extra", ["celery", "k8s"])
def test_a_missing_extra_prints_its_install_command(monkeypatch, extra):
    monkeypatch.setenv("METADATA_ASSETS_EXECUTOR", extra)
    monkeypatch.setitem(sys.modules, f"dagster_{extra}", None)
    with pytest.raises(IngestError, match=re.escape(f"pip install '.[{extra}]'")):
        configured_executor()


@pytest.mark.parametrize(
    ("name", "advice"), [("Celery", "Set METADATA_ASSETS_STATE_URL and"), ("dask", "celery or k8s")]
)
def test_an_executor_that_cannot_work_is_refused(monkeypatch, name, advice):
    monkeypatch.setenv("METADATA_ASSETS_EXECUTOR", name)
    with pytest.raises(IngestError, match=advice):
        configured_executor()
