"""Where a log's segments are kept."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO, Protocol

import pyarrow as pa

from metadata_assets.common.files import replacing


class SegmentFolder(Protocol):
    def location(self, file: str) -> str: ...

    def sizes(self) -> dict[str, int]:
        """The size in bytes of every file, by name."""

    def create(self, file: str) -> AbstractContextManager[BinaryIO]:
        """The file appears, whole, when the block ends well."""

    def open(self, file: str) -> pa.NativeFile:
        """Raises FileNotFoundError."""

    def rename(self, file: str, new_name: str) -> None: ...

    def delete(self, file: str) -> None: ...


class LocalFolder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def location(self, file: str) -> str:
        return str(self._path / file)

    def sizes(self) -> dict[str, int]:
        return {file.name: file.stat().st_size for file in self._path.glob("*")}

    def create(self, file: str) -> AbstractContextManager[BinaryIO]:
        return replacing(self._path / file)

    def open(self, file: str) -> pa.NativeFile:
        return pa.OSFile(self.location(file))

    def rename(self, file: str, new_name: str) -> None:
        (self._path / file).replace(self._path / new_name)

    def delete(self, file: str) -> None:
        (self._path / file).unlink(missing_ok=True)


class ScratchFolder(LocalFolder):
    """Reads through to a real folder, which it never changes."""

    def __init__(self, path: Path, real: SegmentFolder) -> None:
        super().__init__(path)
        self._real = real

    def sizes(self) -> dict[str, int]:
        return self._real.sizes() | super().sizes()

    def open(self, file: str) -> pa.NativeFile:
        return super().open(file) if (self._path / file).exists() else self._real.open(file)

    def rename(self, file: str, new_name: str) -> None:
        """Nothing here is worth keeping under another name."""
