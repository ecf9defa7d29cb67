"""The state database and every recipe's log, together."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa

from metadata_assets.common.errors import IngestError
from metadata_assets.model.log_view import RowFilter
from metadata_assets.store import tables
from metadata_assets.store.database import Database
from metadata_assets.store.folders import LocalFolder, ScratchFolder, SegmentFolder
from metadata_assets.store.home import home_folder
from metadata_assets.store.log import Log
from metadata_assets.store.state import State


class Store:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or home_folder()
        try:
            self.database = Database(self.folder)
        except (OSError, sa.exc.DBAPIError) as error:
            raise IngestError(
                f"Cannot open the state in {self.folder}: {getattr(error, 'orig', error)}. "
                "Check the disk and permissions, or set METADATA_ASSETS_HOME."
            ) from None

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
