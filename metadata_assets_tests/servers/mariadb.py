"""A real MariaDB on loopback."""

from metadata_assets_tests.servers.database_server import PASSWORD, USER, DatabaseServer
from metadata_assets_tests.servers.support import program


class MariaDbServer(DatabaseServer):
    scheme = "mysql+pymysql"
    admin = "root"
    own_database = "mysql"

    def __enter__(self):
        super().__enter__()
        self.administer(
            "DELETE FROM mysql.global_priv WHERE user = ''",
            "FLUSH PRIVILEGES",
            f"GRANT SELECT ON *.* TO {USER} IDENTIFIED BY '{PASSWORD}'",
        )
        return self

    def initialise(self):
        options = ["--auth-root-authentication-method=normal", "--skip-test-db"]
        self.run(program("mariadb-install-db"), *self._storage(), *options)

    def command(self):
        return [
            program("mariadbd"),
            *self._storage(),
            "--bind-address=127.0.0.1",
            f"--port={self.port}",
            f"--socket={self.folder}/socket",
            "--default-time-zone=+09:00",  # nothing may depend on the server being in UTC
            "--innodb-buffer-pool-size=1G",
            "--max-allowed-packet=64M",
        ]

    def _storage(self):
        return [
            "--no-defaults",
            f"--datadir={self.folder}/data",
            "--innodb-flush-log-at-trx-commit=0",
            "--innodb-doublewrite=0",
        ]
