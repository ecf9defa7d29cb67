import re
import socket

import pytest

from metadata_assets.common.errors import RecipeError
from metadata_assets.examples.install import install_examples
from metadata_assets.pipeline.checking import check
from metadata_assets.pipeline.extraction import extract
from metadata_assets.sources.datahub import database
from metadata_assets.sources.datahub.config import DatabaseConnection
from metadata_assets_tests.running import open_pipeline, sync, write_recipe
from metadata_assets_tests.servers.aspect_table_migration import on_servers
from metadata_assets_tests.servers.support import free_port

POSTGRES = {"scheme": "postgresql+psycopg2", "host_port": "127.0.0.1:5432", "database": "datahub"}


def source(folder, connection=POSTGRES, **options):
    config = {"database_connection": connection, **options}
    return open_pipeline(write_recipe(folder, "datahub", config)).recipe.source


@pytest.mark.parametrize(
    ("config", "advice"),
    [
        ({}, "give database_connection, kafka_connection or pull_from_datahub_api"),
        ({"database_connection": {"host_port": "db:1"}}, "give scheme and host_port"),
        ({"database_connection": POSTGRES | {"host_port": "db:x"}}, "like db.internal:3306"),
        ({"database_connection": POSTGRES | {"scheme": "oracle"}}, "the scheme must be"),
        ({"database_connection": {"sqlalchemy_uri": "hunter2"}}, "must look like scheme://"),
        ({"database_connection": {"sqlalchemy_uri": "mysql://u:a@hunter2@db/x"}}, "as %40"),
        ({"pull_from_datahub_api": True}, "needs a top-level datahub_api"),
        ({"pull_from_datahub_api": True, "include_all_versions": True}, "needs database_conn"),
    ],
)
def test_mistakes_are_explained(tmp_path, config, advice):
    with pytest.raises(RecipeError, match=advice) as raised:
        open_pipeline(write_recipe(tmp_path, "datahub", config))
    assert "hunter2" not in str(raised.value)


def test_identity_and_selection_survive_operational_changes(tmp_path):
    before = source(tmp_path)
    after = source(
        tmp_path,
        {"sqlalchemy_uri": "postgres://other:rotated@127.0.0.1/datahub"},
        kafka_connection={"bootstrap": "127.0.0.1:9092"},
        query_timeout=5,
        database_query_batch_size=7,
    )
    assert (after.identity(), after.selection()) == (before.identity(), before.selection())
    assert source(tmp_path, exclude_aspects=[]).selection() != before.selection()


def test_check_passes_with_a_user_who_can_only_read(migration):
    results = check(migration.pipeline(query_timeout=30))
    assert not any(result.failed or result.report.warnings for result in results)


@on_servers
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda: {"password": "wrong-Pa55word"}, "(?i)password"),
        (lambda: {"database": "absent"}, "absent"),
        (lambda: {"host_port": f"127.0.0.1:{free_port()}"}, "refused"),
        (lambda: {"options": {"pool_sise": 1}}, "options.*pool_sise"),
        (lambda: {"options": {"connect_args": {"sssl": 1}}}, "sssl"),
    ],
)
def test_a_bad_connection_names_its_cause(migration, change, cause):
    migration.table.connection |= change()
    problems = migration.attempt().problems
    assert re.search(cause, problems)
    assert "Unexpected" not in problems
    assert "wrong-Pa55word" not in problems


def test_a_table_name_is_only_ever_a_name(migration):
    problems = migration.attempt(database_table_name='x"`; DROP TABLE y; -- %s :z').problems
    assert re.search("does not exist|doesn't exist|no such table", problems)


@on_servers
def test_query_timeout_ends_a_query_that_waits(migration):
    lock = "LOCK TABLE metadata_aspect_v2"
    with migration.table.engine.connect() as other:
        other.exec_driver_sql(lock if other.dialect.name == "postgresql" else f"{lock} WRITE")
        pipeline = migration.pipeline(query_timeout=1)
        error = extract(pipeline, pipeline.streams["aspects"]).error
        other.invalidate()
    assert re.search("statement timeout|max_statement_time", error)


@pytest.mark.parametrize("scheme", ["mysql+pymysql", "postgresql+psycopg2"])
def test_a_server_that_never_answers_is_given_up_on(tmp_path, monkeypatch, scheme):
    monkeypatch.setattr(database, "CONNECT_TIMEOUT_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        connection = {"scheme": scheme, "host_port": f"127.0.0.1:{silent.getsockname()[1]}"}
        recipe = write_recipe(tmp_path, "datahub", {"database_connection": connection})
        (result,) = check(open_pipeline(recipe))
    assert re.search("timed out|timeout expired", next(iter(result.report.failures)))


@pytest.mark.parametrize("aspect_table", ["mariadb"], indirect=True)
def test_a_query_may_take_longer_than_connecting(aspect_table, monkeypatch):
    monkeypatch.setattr(database, "CONNECT_TIMEOUT_SECONDS", 2)
    slow = database.Database(DatabaseConnection(**aspect_table.connection), query_timeout=None)
    with slow.connect() as connection:
        assert connection.exec_driver_sql("SELECT SLEEP(2.2)").scalar() == 0


def test_a_missing_sqlite_file_is_not_created(tmp_path):
    config = {"database_connection": {"sqlalchemy_uri": f"sqlite:///{tmp_path}/absent.db"}}
    assert "unable to open" in sync(write_recipe(tmp_path, "datahub", config)).problems
    assert not (tmp_path / "absent.db").exists()


def test_the_example_is_read_from_beside_its_recipe(tmp_path):
    synced = sync(install_examples(tmp_path / "examples") / "datahub_migration.yml")

    assert not (synced.problems or synced.warnings or synced.set_aside)
    logged = {(row.urn, row.aspect) for row in synced.current()}
    orders = "urn:li:dataset:(urn:li:dataPlatform:mssql,shopdb.dbo.orders,PROD)"
    assert (orders, "schemaMetadata") in logged
    assert not any("dataHubSecret" in urn for urn, _ in logged)
