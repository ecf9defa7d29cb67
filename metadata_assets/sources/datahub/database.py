"""Read-only connections to DataHub's database, and what differs between its kinds."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from metadata_assets.common.errors import IngestError
from metadata_assets.sources.datahub.config import DatabaseConnection

CONNECT_TIMEOUT_SECONDS = 15
SILENCE_TIMEOUT_SECONDS = 3600

_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001
_DEFAULT_PORTS = {"postgresql": 5432, "mysql": 3306}

# `createdon` as microseconds since 1970. No driver or time zone can then reinterpret it.
_MICROSECONDS = {
    "postgresql": "CAST(date_part('epoch', createdon) * 1000000 AS bigint)",
    "mysql": "COALESCE(TIMESTAMPDIFF(MICROSECOND, TIMESTAMP '1970-01-01 00:00:00', createdon), 0)",
    "sqlite": "IFNULL(CAST(ROUND((julianday(createdon) - 2440587.5) * 864e5) AS INT) * 1000, 0)",
}


def to_datetime(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=microseconds)


def _abandon_result(connection: object, _record: object, _error: object) -> None:
    """PyMySQL would print a traceback, from trying to finish a result on the closed socket."""
    if result := getattr(connection, "_result", None):
        result.unbuffered_active = False


class Database:
    def __init__(self, connection: DatabaseConnection, query_timeout: int | None) -> None:
        self._url = connection.url()
        self._options = connection.options
        self._query_timeout = query_timeout
        # A server that is alive reports a query's timeout before this has passed.
        self._silence_seconds = CONNECT_TIMEOUT_SECONDS + (query_timeout or SILENCE_TIMEOUT_SECONDS)
        self.kind = self._url.get_backend_name().replace("mariadb", "mysql")
        self.microseconds = sa.literal_column(_MICROSECONDS[self.kind], sa.BigInteger)
        # What to filter and sort by. SQLite keeps times as text, in several spellings.
        self.createdon = self.microseconds if self.kind == "sqlite" else sa.column("createdon")

    @property
    def address(self) -> str:
        url = self._url
        if self.kind == "sqlite":
            return str(Path(url.database or "").resolve())
        host = url.host or url.query.get("host") or url.query.get("unix_socket") or "localhost"
        return f"{host}:{url.port or _DEFAULT_PORTS[self.kind]}/{url.database or ''}"

    def moment(self, microseconds: int) -> int | datetime:
        """A value to compare with `createdon`."""
        return microseconds if self.kind == "sqlite" else to_datetime(microseconds)

    def time_in(self, unit_microseconds: int) -> sa.ColumnElement[int]:
        """`createdon` as a whole number of units since 1970."""
        divided_by = "DIV" if self.kind == "mysql" else "/"
        return sa.literal_column(f"{_MICROSECONDS[self.kind]} {divided_by} {unit_microseconds}")

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                try:
                    yield connection
                except BaseException:
                    connection.invalidate()  # MySQL would otherwise send the rest of its result
                    raise
        except sa.exc.DBAPIError as error:
            cause = str(error.orig.args[-1] if error.orig and error.orig.args else error.orig)
            first_line = cause.strip().partition("\n")[0].rstrip(".") or "the connection was lost"
            raise IngestError(
                f"Cannot read the database {self.address}: {first_line}. Check that it is up, "
                "then database_connection, database_table_name and query_timeout, and run again."
            ) from None

    @cached_property
    def _engine(self) -> sa.Engine:
        url, options = self._url, {"pool_pre_ping": True, **self._options}
        if self.kind == "sqlite":
            url = url.set(database=Path(self.address).as_uri(), query={"mode": "ro", "uri": "true"})
        defaults = {key: value for key, value in self._timeouts().items() if key not in url.query}
        try:
            options["connect_args"] = defaults | (options.get("connect_args") or {})
            engine = sa.create_engine(url, **options)
            sa.event.listen(engine, "connect", self._prepare_session)
            sa.event.listen(engine, "invalidate", _abandon_result)
            engine.connect().close()
        except (ImportError, sa.exc.NoSuchModuleError) as error:
            raise IngestError(
                f"The driver for {url.drivername} is not installed ({error}). "
                "Use the scheme mysql+pymysql or postgresql+psycopg2."
            ) from None
        except (TypeError, sa.exc.ArgumentError) as error:
            raise IngestError(f"database_connection.options: {error}") from None
        return engine

    def _timeouts(self) -> dict[str, Any]:
        """Without these, a server that vanishes would hold a run for hours."""
        driver = self._url.get_driver_name()
        libpq = {"connect_timeout": CONNECT_TIMEOUT_SECONDS, "keepalives_idle": 60}
        if driver == "psycopg2":
            from metadata_assets.sources.datahub.postgres_timeout import connection_with_timeout

            return libpq | {"connection_factory": connection_with_timeout(self._silence_seconds)}
        if driver == "psycopg":
            return libpq
        if driver == "pymysql":
            # It waits for the server's greeting as for any reply. Queries are given longer.
            return dict.fromkeys(["connect_timeout", "read_timeout"], CONNECT_TIMEOUT_SECONDS)
        return {}

    def _prepare_session(self, connection: Any, _record: object) -> None:
        cursor = connection.cursor()
        for statement in self._session_settings():
            cursor.execute(statement)
        cursor.close()
        connection.commit()
        if getattr(connection, "_read_timeout", None) == CONNECT_TIMEOUT_SECONDS:
            connection._read_timeout = self._silence_seconds

    def _session_settings(self) -> Iterator[str]:
        seconds = self._query_timeout
        if self.kind == "postgresql":
            yield "SET TIME ZONE 'UTC'"
            yield "SET client_encoding = 'UTF8'"
            if seconds:
                yield f"SET statement_timeout = {seconds * 1000}"
        elif self.kind == "mysql":
            yield f"SET time_zone = '+00:00', net_write_timeout = {SILENCE_TIMEOUT_SECONDS}"
            if seconds:
                # Each server runs only its own comment: MariaDB skips MySQL's from 5.7 on.
                yield (
                    f"SET /*M! max_statement_time = {seconds} */ "
                    f"/*!50708 max_execution_time = {seconds * 1000} */"
                )
