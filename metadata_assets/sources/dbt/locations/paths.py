"""A project whose artifacts are named one by one, as paths, URLs or globs."""

import glob
import posixpath
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property, partial
from pathlib import Path

from metadata_assets.common.errors import IngestError
from metadata_assets.common.http import public_url
from metadata_assets.common.options import as_typed
from metadata_assets.common.report import Report
from metadata_assets.sources.dbt.locations.base import Artifact, Location, ProjectFiles, undated
from metadata_assets.sources.dbt.locations.blocks import HttpBlock
from metadata_assets.sources.dbt.locations.connections import AwsConnection, GcsConnection
from metadata_assets.sources.dbt.locations.live import is_mid_command
from metadata_assets.sources.dbt.locations.s3 import S3Store
from metadata_assets.sources.dbt.locations.web import FileServer


@dataclass
class NamedPaths(Location):
    manifest: str
    catalog: str | None
    sources: str | None
    run_results: Sequence[str]
    aws: AwsConnection | None = None
    gcs: GcsConnection | None = None
    http: HttpBlock | None = None

    def __post_init__(self) -> None:
        super().__init__()

    @property
    def address(self) -> str:
        """An absolute path says nothing lasting: checkouts move."""
        if "://" in self.manifest:
            return undated(public_url(self.manifest))
        path = Path(as_typed(self.manifest))
        return "local files" if path.is_absolute() else undated(path.as_posix())

    def find(self, report: Report, known: Collection[str]) -> list[ProjectFiles]:
        manifests = self._matches(self.manifest)
        if not manifests:
            raise IngestError(
                f"{_shown(self.manifest)}: no manifest is there. Check the path, or run "
                "`dbt build` or `dbt docs generate` to write one."
            )
        results = [found for path in self.run_results for found in self._optional(path, report)]
        if _is_glob(self.manifest):
            if self.catalog or self.sources:
                raise IngestError(
                    "When manifest_path is a glob, catalog.json and sources.json are read from "
                    "beside each manifest. Remove catalog_path and sources_path."
                )
            return [self._project_beside(manifest, results) for manifest in manifests]
        catalog, sources = (
            next(iter(self._optional(path, report)), None) if path else None
            for path in (self.catalog, self.sources)
        )
        return [ProjectFiles("", manifests[0], catalog, sources, results)]

    @property
    def receives_uploads(self) -> bool:
        paths = filter(None, [self.manifest, self.catalog, self.sources, *self.run_results])
        return any("://" in path for path in paths)

    def is_being_written(self, last_read_at: float) -> bool:
        manifests = [] if "://" in self.manifest else self._matches(self.manifest)
        return any(is_mid_command(Path(found.name), last_read_at) for found in manifests)

    def _project_beside(self, manifest: Artifact, results: list[Artifact]) -> ProjectFiles:
        folder = posixpath.dirname(manifest.name)
        return ProjectFiles(
            folder,
            manifest,
            self._exactly(posixpath.join(folder, "catalog.json")),
            self._exactly(posixpath.join(folder, "sources.json")),
            [result for result in results if posixpath.dirname(result.name) == folder],
            is_own_instance=True,
        )

    def _optional(self, path: str, report: Report) -> list[Artifact]:
        found = self._matches(path)
        if not found:
            report.warn("An optional artifact is not there", _shown(path))
        return found

    def _matches(self, path: str) -> list[Artifact]:
        if not _is_glob(path):
            return list(filter(None, [self._exactly(path)]))
        if "://" not in path:
            names = sorted(glob.glob(path, recursive=True))  # noqa: PTH207
            return list(filter(None, map(_local_file, names)))
        store, bucket, pattern = self._in_store(path)
        prefix = pattern[: min(pattern.index(sign) for sign in "*?[" if sign in pattern)]
        listed = store.list(bucket, prefix, partial(_fits, pattern))
        return sorted(listed, key=lambda artifact: artifact.name)

    def _exactly(self, path: str) -> Artifact | None:
        if _is_web(path):
            return self._server.stat(path)
        if "://" not in path:
            return _local_file(path)
        store, bucket, key = self._in_store(path)
        return store.stat(bucket, key)

    def _in_store(self, url: str) -> tuple[S3Store, str, str]:
        scheme, _, rest = url.partition("://")
        if scheme not in self._stores:
            raise IngestError(
                f"{_shown(url)}: use a local path, or an http, https, s3 or gs URL. "
                "For Azure, use dbtConfigSource."
            )
        bucket, _, key = rest.partition("/")
        return self._stores[scheme], bucket, key

    @cached_property
    def _stores(self) -> dict[str, S3Store]:
        aws = self.aws or AwsConnection()
        stores = {scheme: S3Store(aws, scheme) for scheme in ("s3", "s3a", "s3n")}
        return stores | ({"gs": S3Store(self.gcs.as_aws_connection(), "gs")} if self.gcs else {})

    @cached_property
    def _server(self) -> FileServer:
        return FileServer(self.http, self.resources)


def _is_web(path: str) -> bool:
    return path.lower().startswith(("http://", "https://"))


def _is_glob(path: str) -> bool:
    """A folder can have brackets in its name."""
    if _is_web(path):
        return False
    if "://" in path:
        return glob.has_magic(path.split("/", 3)[-1])
    return glob.has_magic(path) and not Path(path).exists()


def _shown(path: str) -> str:
    return public_url(path) if _is_web(path) else path


def _fits(pattern: str, key: str) -> bool:
    """As in a shell, `*` stays within one folder and `**` does not."""
    return fnmatchcase(key, pattern) and ("**" in pattern or key.count("/") == pattern.count("/"))


def _local_file(name: str) -> Artifact | None:
    path = Path(name).absolute()

    def read() -> bytes:
        try:
            return path.read_bytes()
        except OSError as error:
            raise _unreadable(name, error) from None

    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise _unreadable(name, error) from None
    version = f"{status.st_mtime_ns} {status.st_ctime_ns} {status.st_size}"
    return Artifact(path.as_posix(), version, status.st_size, read)


def _unreadable(name: str, error: OSError) -> IngestError:
    return IngestError(f"{name}: {error.strerror}. Name a JSON file that this user can read.")
