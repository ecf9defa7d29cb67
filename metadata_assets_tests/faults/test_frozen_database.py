"""A database server that stops answering while its connections stay open."""

import os
import signal
from dataclasses import replace

import pytest
import sqlalchemy as sa

from metadata_assets.pipeline.extraction import extract
from metadata_assets.sources.datahub import database
from metadata_assets_tests.servers.aspect_table_migration import notes, on_servers
from metadata_assets_tests.servers.database_server import USER


def serving_processes(table):
    if table.engine.dialect.name != "postgresql":
        return [table.server.process.pid]
    with table.engine.connect() as connection:
        query = sa.text("SELECT pid FROM pg_stat_activity WHERE usename = :user")
        return list(connection.scalars(query, {"user": USER}))


@pytest.mark.slow
@on_servers
def test_a_server_frozen_in_mid_query_is_given_up_on(migration, monkeypatch):
    # More than the sockets buffer, so that the server still has rows to send when it freezes.
    padded = f'{{"text":"{"x" * 40_000}"}}'
    migration.table.load(row._replace(metadata=padded) for row in notes(600))
    frozen = []

    def freeze(_activity, done, _total):
        if done and not frozen:
            frozen.extend(serving_processes(migration.table))
            for process in frozen:
                os.kill(process, signal.SIGSTOP)

    # Deleted entities are included so that the one streaming query is all that runs.
    options = {"database_query_batch_size": 20, "include_soft_deleted_entities": True}
    try:
        with monkeypatch.context() as impatient:
            impatient.setattr(database, "CONNECT_TIMEOUT_SECONDS", 3)
            impatient.setattr(database, "SILENCE_TIMEOUT_SECONDS", 1)
            pipeline = replace(migration.pipeline(**options), progress=freeze)
            stopped = extract(pipeline, pipeline.streams["aspects"])
    finally:
        for process in frozen:
            os.kill(process, signal.SIGCONT)

    assert stopped.error.startswith("Cannot read the database 127.0.0.1")
    assert "no answer in 4 s" in stopped.error or "timed out" in stopped.error
    migration.sync(**options)
    assert migration.received() == migration.stored()
