"""A real PostgreSQL on loopback."""

import signal
from pathlib import Path

from metadata_assets_tests.servers.database_server import PASSWORD, USER, DatabaseServer
from metadata_assets_tests.servers.support import program


def _program(name):
    return program(name, *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))


class PostgresServer(DatabaseServer):
    scheme = "postgresql+psycopg2"
    admin = own_database = "postgres"
    process = None

    def __enter__(self):
        super().__enter__()
        self.administer(f"CREATE USER {USER} PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data")
        return self

    def initialise(self):
        options = ["--no-sync", "--encoding=UTF8", "--locale=C.UTF-8", f"--username={self.admin}"]
        self.run(_program("initdb"), *options, "data")
        (self.folder / "data/pg_hba.conf").write_text(
            f"host all {self.admin} 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        )

    def command(self):
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "fsync": "off",
            "timezone": "America/Los_Angeles",  # nothing may depend on the server being in UTC
        }
        return [_program("postgres"), "-D", "data", *(f"--{k}={v}" for k, v in settings.items())]

    def stop(self):
        if self.process:
            self.process.send_signal(signal.SIGINT)  # SIGTERM would wait for the clients
        super().stop()
