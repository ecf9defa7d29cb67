"""`metadata_aspect_v2` in a real database, written to as DataHub writes to it."""

import csv
import io
import json
import secrets
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from metadata_assets_tests.servers.database_server import PASSWORD, USER

START = datetime(2024, 3, 10, 1, 55)  # noqa: DTZ001  # just before US clocks jump
LOAD_ROWS = 20_000

_TEXT = sa.Text().with_variant(mysql.LONGTEXT(), "mysql")
TABLE = sa.Table(
    "metadata_aspect_v2",
    sa.MetaData(),
    sa.Column("urn", sa.String(500), primary_key=True),
    sa.Column("aspect", sa.String(200), primary_key=True),
    sa.Column("version", sa.BigInteger, primary_key=True),
    sa.Column("metadata", _TEXT, nullable=False),
    sa.Column("systemmetadata", _TEXT),
    sa.Column("createdon", sa.DateTime().with_variant(mysql.TIMESTAMP(fsp=6), "mysql")),
    sa.Column("createdby", sa.String(255), server_default="urn:li:corpuser:datahub"),
    sa.Column("createdfor", sa.String(255)),
    mysql_charset="utf8mb4",
    mysql_collate="utf8mb4_bin",
)
TIME_INDEX = sa.Index("timeindex", TABLE.c.createdon)


class Stored(NamedTuple):
    urn: str
    aspect: str
    metadata: str
    createdon: datetime = START
    systemmetadata: str | None = None
    version: int = 0


class AspectTable:
    """Each has its own database: on a server, or in an SQLite file if given a path."""

    def __init__(self, place):
        self.clock = START
        self.server = place if hasattr(place, "administer") else None
        if self.server:
            name = f"datahub_{secrets.token_hex(4)}"
            self.server.administer(f"CREATE DATABASE {name}")
            url = self.server.url(name)
            self.connection = {
                "scheme": self.server.scheme,
                "host_port": f"127.0.0.1:{self.server.port}",
                "username": USER,
                "password": PASSWORD,
                "database": name,
            }
        else:
            url = f"sqlite:///{place}"
            self.connection = {"sqlalchemy_uri": url}
        in_utc = {"init_command": "SET time_zone = '+00:00'"} if url.startswith("mysql") else {}
        self.engine = sa.create_engine(url, connect_args=in_utc, pool_pre_ping=True)
        TABLE.create(self.engine)

    def config(self, **options):
        """The source's section of a recipe."""
        return {"database_connection": self.connection, **options}

    def load(self, rows):
        """Insert many `Stored` rows."""
        rows = iter(rows)
        while some := list(islice(rows, LOAD_ROWS)):
            with self.engine.begin() as connection:
                if connection.dialect.name == "postgresql":
                    _copy(connection, some)
                else:
                    connection.execute(TABLE.insert(), [row._asdict() for row in some])
            self.clock = max(self.clock, *(row.createdon for row in some))

    def write(self, urn, aspect, value, at=None, system_metadata=None, keep_history=True):
        """`value` is text, or anything that encodes as JSON. The default time is the newest."""
        if at is None:
            at = self.clock = self.clock + timedelta(seconds=1)
        text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
        row = Stored(urn, aspect, text, at, system_metadata and json.dumps(system_metadata))
        with self.engine.begin() as connection:
            if keep_history:
                newest = _newest_version(connection, urn, aspect) or 0
                connection.execute(
                    TABLE.update().where(_key(urn, aspect, 0)).values(version=newest + 1)
                )
            connection.execute(TABLE.delete().where(_key(urn, aspect, 0)))
            connection.execute(TABLE.insert(), row._asdict())

    def roll_back(self, urn, aspect):
        """The previous value returns with its old `createdon`. A first value disappears."""
        with self.engine.begin() as connection:
            newest = _newest_version(connection, urn, aspect) or 0
            connection.execute(TABLE.delete().where(_key(urn, aspect, 0)))
            connection.execute(TABLE.update().where(_key(urn, aspect, newest)).values(version=0))

    def delete(self, urn, aspect=None):
        of_aspect = TABLE.c.aspect == aspect if aspect else sa.true()
        self.execute(TABLE.delete().where(TABLE.c.urn == urn, of_aspect))

    def drop_time_index(self):
        TIME_INDEX.drop(self.engine)

    def execute(self, statement):
        with self.engine.begin() as connection:
            connection.execute(statement)

    def current(self):
        """{(urn, aspect): text}"""
        query = sa.select(TABLE.c.urn, TABLE.c.aspect, TABLE.c.metadata).where(TABLE.c.version == 0)
        with self.engine.connect() as connection:
            return {(urn, aspect): text for urn, aspect, text in connection.execute(query)}


def _key(urn, aspect, version):
    return (TABLE.c.urn == urn) & (TABLE.c.aspect == aspect) & (TABLE.c.version == version)


def _newest_version(connection, urn, aspect):
    newest = sa.select(sa.func.max(TABLE.c.version))
    return connection.scalar(newest.where(TABLE.c.urn == urn, TABLE.c.aspect == aspect))


def _copy(connection, rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    text.seek(0)
    with connection.connection.cursor() as cursor:
        cursor.copy_expert(f"COPY {TABLE.name} ({', '.join(Stored._fields)}) FROM STDIN CSV", text)
