"""Which files a recipe's `path` stands for."""

from contextlib import suppress
from glob import glob
from pathlib import Path
from typing import Any, NamedTuple

from xxhash import xxh3_64

from metadata_assets.common.errors import IngestError
from metadata_assets.common.report import Report
from metadata_assets.sources.lakeflow.bundle import (
    MAX_FILE_BYTES,
    OVERRIDES_GLOB,
    environment_variables,
    read_file,
)

ROOT_NAMES = ("databricks.yml", "databricks.yaml")
SUFFIXES = (".yml", ".yaml", ".json")


class FileSet(NamedTuple):
    folder: Path
    documents: dict[Path, Any]
    # The files that `path` names, if it is only a part of a bundle. The rest gives them values.
    chosen: frozenset[Path] | None = None


def read_files(path: Path, report: Report) -> FileSet:
    if enclosing := _enclosing_bundle(path):
        return enclosing
    if root := _root(path):
        return _with_includes(root)
    documents = {}
    for file in _loose_files(path):
        try:
            documents[file] = read_file(file)
        except IngestError as error:
            report.fail("A file cannot be read", str(error))
    return FileSet(path, documents)


def fingerprint(path: Path) -> str:
    """Changes with anything that `read_files` reads, even if that is broken."""
    digest = xxh3_64(repr(environment_variables()).encode())
    own = _root(path)
    files = [] if own else _loose_files(path)
    for root in filter(None, (own, _root_above(path))):
        files += [root, *sorted(root.parent.glob(OVERRIDES_GLOB))]
        with suppress(IngestError):
            files += _included(root, read_file(root))
    for file in [*files, *sorted(path.glob(OVERRIDES_GLOB))]:
        with suppress(OSError), file.open("rb") as content:
            digest.update(file.name.encode(errors="replace") + content.read(MAX_FILE_BYTES + 1))
    return digest.hexdigest()


def _root(path: Path) -> Path | None:
    if not path.is_dir():
        return path
    return next((path / name for name in ROOT_NAMES if (path / name).is_file()), None)


def _root_above(path: Path) -> Path | None:
    """The nearest, as for the Databricks CLI. JSON is never part of a bundle."""
    own = _root(path)
    if own and (own.name in ROOT_NAMES or own.suffix.lower() == ".json"):
        return None
    return next(filter(None, map(_root, filter(Path.is_dir, path.resolve().parents))), None)


def _enclosing_bundle(path: Path) -> FileSet | None:
    if not (root := _root_above(path)):
        return None
    included = _included(root, read_file(root))
    chosen = frozenset(f for f in included if f.resolve().is_relative_to(path.resolve()))
    return _with_includes(root)._replace(chosen=chosen) if chosen else None


def _with_includes(root: Path) -> FileSet:
    document = read_file(root)
    included = {file: read_file(file) for file in _included(root, document)}
    return FileSet(root.parent, {root: document, **included})


def _loose_files(folder: Path) -> list[Path]:
    files = [*folder.iterdir(), *folder.glob("resources/**/*")]
    return sorted(
        file
        for file in files
        if file.suffix.lower() in SUFFIXES and not file.name.startswith(".") and file.is_file()
    )


def _included(root: Path, document: Any) -> list[Path]:
    # JSON is what `bundle validate` prints, with the included files already merged in.
    if not isinstance(document, dict) or root.suffix.lower() == ".json":
        return []
    patterns = document.get("include") or []
    files: list[Path] = []
    for pattern in map(str, patterns if isinstance(patterns, list) else [patterns]):
        matches = glob(pattern, root_dir=root.parent, recursive=True)  # noqa: PTH207
        if not matches and not set(pattern) & set("*?["):
            raise IngestError(f"{root}: include: {pattern} does not exist. Check the path.")
        files += [root.parent / match for match in sorted(matches)]
    return [file for file in dict.fromkeys(files) if file != root and file.is_file()]
