"""The state database and every recipe's log, together."""

import os
import re
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa

from metadata_assets.common.errors import IngestError, RecipeError
from metadata_assets.model.log_view import RowFilter
from metadata_assets.store import tables
from metadata_assets.store.database import Database, SqliteDatabase
from metadata_assets.store.folders import LocalFolder, ScratchFolder, SegmentFolder
from metadata_assets.store.home import LOG_VARIABLE, STATE_VARIABLE, home_folder
from metadata_assets.store.log import Log
from metadata_assets.store.log_location import BESIDE_THE_STATE, settle_log_location
from metadata_assets.store.s3 import S3Folder
from metadata_assets.store.state import State


class Store:
    def __init__(self, folder: Path | None = None) -> None:
        """Without a `folder`, the environment says where things are."""
        self.folder = folder or home_folder()
        state_url = None if folder else os.environ.get(STATE_VARIABLE, "").strip()
        self._log_url = None if folder else _log_url()
        try:
            self.database = _open_database(self.folder, state_url)
        except (OSError, sa.exc.DBAPIError) as error:
            raise IngestError(
                f"Cannot open the state in {self.folder}: {getattr(error, 'orig', error)}. "
                "Check the disk and permissions, or set METADATA_ASSETS_HOME."
            ) from None
        own_disk = f"{self.folder} on {socket.gethostname()}" if state_url else BESIDE_THE_STATE
        settle_log_location(
            self.database, self._log_url or own_disk, self.recipe_names, self.segment_folder
        )

    def recipe_names(self) -> list[str]:
        with self.database.engine.connect() as connection:
            return sorted(connection.scalars(sa.select(tables.recipes.c.recipe)))

    def state(self, recipe: str) -> State:
        return State(self.database, recipe)

    def log(self, recipe: str, selects: RowFilter | None = None) -> Log:
        """`selects` narrows the log's `current` and `latest`."""
        state = self.state(recipe)
        if (record := state.record()) is None:
            raise IngestError(f"The recipe '{recipe}' has not run yet. Run it first.")
        index_folder = self.folder / "derived" / record.folder / f"keys-{record.index_id}"
        return Log(state, record, self.segment_folder(record.folder), index_folder, selects)

    def segment_folder(self, name: str) -> SegmentFolder:
        if self._log_url:
            return S3Folder(f"{self._log_url}/{name}")
        return LocalFolder(self.folder / "logs" / name)

    def cache_folder(self, name: str) -> Path:
        return self.folder / "derived" / name / "source"

    def drop_key_index(self, name: str) -> None:
        for folder in (self.folder / "derived" / name).glob("keys-*"):
            shutil.rmtree(folder, ignore_errors=True)

    @contextmanager
    def scratch(self, *, inherit: bool) -> Iterator["Store"]:
        """A store that vanishes afterwards. With `inherit`, it starts as a copy of this one."""
        with TemporaryDirectory(prefix="scratch-", dir=self.folder) as folder:
            scratch = _ScratchStore(Path(folder), self) if inherit else Store(Path(folder))
            try:
                yield scratch
            finally:
                scratch.database.engine.dispose()


def _open_database(folder: Path, url: str | None) -> Database:
    if not url:
        return SqliteDatabase(folder)
    from metadata_assets.store.postgres import PostgresDatabase

    folder.mkdir(parents=True, exist_ok=True)
    return PostgresDatabase(url)


def _log_url() -> str:
    url = os.environ.get(LOG_VARIABLE, "").strip().rstrip("/")
    if url and not re.fullmatch(r"s3://[\w.-]+(/[^@]+)?", url):
        raise RecipeError(
            f"{LOG_VARIABLE} must look like s3://BUCKET/PREFIX. Credentials and the endpoint go "
            "in AWS's own variables, such as AWS_ENDPOINT_URL_S3."
        )
    return url


class _ScratchStore(Store):
    def __init__(self, folder: Path, real: Store) -> None:
        super().__init__(folder)
        self._real = real
        for recipe in real.recipe_names():
            original, copy = real.state(recipe), self.state(recipe)
            with copy.transaction():
                for table in tables.RECIPE_TABLES:
                    copy.insert(table, original.select(table))

    def segment_folder(self, name: str) -> SegmentFolder:
        return ScratchFolder(self.folder / "logs" / name, self._real.segment_folder(name))
