"""Finding metadata files, and splitting them into records without loading them."""

import glob
import gzip
import io
import json
import mmap
import shutil
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import msgspec

from metadata_assets.common.errors import IngestError
from metadata_assets.common.http import HttpClient, public_url
from metadata_assets.model import half_pairs

GZIP_MAGIC = b"\x1f\x8b"
DOWNLOAD_BLOCK_BYTES = 1 << 20


def is_url(path: str) -> bool:
    return "://" in path


def find_files(path: str, extension: str, own_output: Path | None) -> list[Path]:
    """In the order of their names, in which later values replace earlier ones."""
    if Path(path).is_dir():
        ending = extension.lower().replace("*", "")
        endings = (ending, f"{ending}.gz")
        files = [file for file in Path(path).iterdir() if file.name.lower().endswith(endings)]
    elif Path(path).exists():
        files = [Path(path)]
    else:
        files = list(map(Path, glob.glob(path, recursive=True)))  # noqa: PTH207
    if not (files := sorted(f for f in files if f.is_file() and f.resolve() != own_output)):
        raise IngestError(
            f"{path}: no {extension} file there. Check `path`; a pattern such as "
            f"folder/**/*{extension} includes subfolders."
        )
    return files


@contextmanager
def download(url: str) -> Iterator[IO[bytes]]:
    with HttpClient(url).request("GET", stream=True) as response, TemporaryFile() as file:
        if not response.ok:
            raise IngestError(f"{public_url(url)}: HTTP {response.status_code}. Check `path`.")
        file.writelines(response.iter_content(DOWNLOAD_BLOCK_BYTES))
        file.seek(0)
        yield file


def split_records(file: IO[bytes], name: str) -> list[msgspec.Raw]:
    """Each record is a view of a private, memory-mapped copy, which lives as long as they do."""
    try:
        with ExitStack() as stack:
            copy = stack.enter_context(TemporaryFile())
            text = stack.enter_context(io.TextIOWrapper(copy, "utf-8"))
            shutil.copyfileobj(_as_text(file), text)
            text.write("\n")  # an empty file cannot be mapped
            text.flush()
            content = mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ)
        try:
            return _records(content)
        except msgspec.DecodeError:
            return _records(half_pairs.hide(content))
    except (ValueError, RecursionError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise IngestError(
            f"{name}: not a whole JSON list of metadata records ({error}). Nothing was changed. "
            "If it is still being written, run again when it is complete."
        ) from None


def _records(content: bytes | mmap.mmap) -> list[msgspec.Raw]:
    if content[:4096].lstrip().startswith(b"{"):
        return [msgspec.json.decode(content, type=msgspec.Raw)]
    return msgspec.json.decode(content, type=list[msgspec.Raw])


def _as_text(file: IO[bytes]) -> IO[str]:
    is_gzipped = file.read(2) == GZIP_MAGIC
    file.seek(0)
    stream = gzip.GzipFile(fileobj=file) if is_gzipped else file
    encoding = json.detect_encoding(stream.read(4))
    stream.seek(0)
    return io.TextIOWrapper(stream, encoding)
