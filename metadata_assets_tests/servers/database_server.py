"""What the PostgreSQL and MariaDB servers share."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import sqlalchemy as sa

from metadata_assets_tests.servers.support import free_port, running, wait_until

USER = "reader"
PASSWORD = "p@ss/w0rd:#1 %41"  # survives only if every URL is built properly


class DatabaseServer:
    """A context manager. Subclasses give `scheme`, `admin`, `initialise` and `command`."""

    def __init__(self):
        self.port = free_port()
        self._process = ExitStack()
        # Neither server will run as root.
        self._account = {"user": "nobody"} if os.geteuid() == 0 else {}

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="metadata-assets-database-"))
        try:
            if self._account:
                shutil.chown(self.folder, "nobody")
            self.initialise()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        log = self.folder / "server.log"
        self.process = self._process.enter_context(
            running(self.command(), log, self.port, cwd=self.folder, **self._account)
        )
        wait_until(self._answers, f"{self.scheme} to accept queries")

    def stop(self):
        self._process.close()

    @contextmanager
    def stopped(self):
        """Cut every connection, and serve again after the block."""
        self.stop()
        try:
            yield
        finally:
            self.start()

    def url(self, database):
        """For the administrator, who needs no password."""
        return f"{self.scheme}://{self.admin}@127.0.0.1:{self.port}/{database}"

    def administer(self, *statements, database=None):
        engine = sa.create_engine(
            self.url(database or self.own_database),
            isolation_level="AUTOCOMMIT",
            poolclass=sa.NullPool,
        )
        with engine.connect() as connection:
            for statement in statements:
                connection.execute(sa.text(statement.replace(":", r"\:")))

    def run(self, *command):
        subprocess.run(command, check=True, capture_output=True, cwd=self.folder, **self._account)

    def _answers(self):
        try:
            self.administer("SELECT 1")
        except sa.exc.OperationalError:
            return False
        return True
