import pytest

from metadata_assets_tests.servers.aspect_table import AspectTable
from metadata_assets_tests.servers.aspect_table_migration import Migration
from metadata_assets_tests.servers.mariadb import MariaDbServer
from metadata_assets_tests.servers.postgres import PostgresServer


@pytest.fixture(scope="session")
def postgres_server():
    with PostgresServer() as server:
        yield server


@pytest.fixture(scope="session")
def mariadb_server():
    with MariaDbServer() as server:
        yield server


@pytest.fixture(params=["postgres", "mariadb", "sqlite"])
def aspect_table(request, tmp_path):
    """An empty table in each kind of database. Parametrize it indirectly to choose fewer."""
    is_file = request.param == "sqlite"
    place = tmp_path / "old.db" if is_file else request.getfixturevalue(f"{request.param}_server")
    table = AspectTable(place)
    yield table
    table.engine.dispose()


@pytest.fixture
def migration(aspect_table, datahub, tmp_path):
    return Migration(aspect_table, datahub, tmp_path)
