"""Finding projects in an object store, one in each folder."""

import posixpath
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from metadata_assets.common.errors import IngestError
from metadata_assets.common.report import Report
from metadata_assets.sources.dbt.locations.base import (
    UNREADABLE,
    Artifact,
    Location,
    ProjectFiles,
    undated,
)
from metadata_assets.sources.dbt.locations.blocks import Prefix

KeyFilter = Callable[[str], bool]

_TIMED_OUT = re.compile(r"timed out|(read|connect) timeout", re.IGNORECASE)


class ObjectStore(ABC):
    """Every method raises `IngestError`, and none connects before it is called."""

    scheme: str

    @abstractmethod
    def buckets(self) -> Sequence[str]: ...

    @abstractmethod
    def list(self, bucket: str, prefix: str, wanted: KeyFilter) -> Sequence[Artifact]:
        """Artifacts are named `scheme://bucket/key`."""


def store_error(place: str, error: Exception, needs: str) -> IngestError:
    """Each SDK wraps a timeout in several classes of its own, which only their words unite."""
    reason = str(error).partition("\n")[0].rstrip(".")
    if _TIMED_OUT.search(reason):
        return IngestError(
            f"{place}: the server stopped answering. Check its address and the network, "
            "then run again."
        )
    return IngestError(
        f"{place}: {reason}. Check the name, the endpoint, and that the credentials have {needs}."
    )


class StoreFolders(Location):
    def __init__(self, store: ObjectStore, place: Prefix) -> None:
        super().__init__()
        self._store = store
        self._bucket = place.dbt_bucket_name
        folder = place.dbt_object_prefix.strip("/")
        self._prefix = f"{folder}/" if folder else ""

    @property
    def address(self) -> str:
        return undated(self._url)

    @property
    def _url(self) -> str:
        return f"{self._store.scheme}://{self._bucket or '*'}/{self._prefix}"

    def find(self, report: Report, known: Collection[str]) -> list[ProjectFiles]:
        artifacts: list[Artifact] = []
        for bucket in [self._bucket] if self._bucket else self._store.buckets():
            try:
                artifacts += self._store.list(bucket, self._prefix, _is_artifact)
            except IngestError as error:
                report.fail(UNREADABLE, str(error))
        projects = list(projects_in(artifacts, report, known))
        if not (projects or report.failures):
            raise IngestError(
                f"{self._url}: no folder here holds a manifest.json. Check the bucket and prefix."
            )
        return projects


def projects_in(
    artifacts: Iterable[Artifact], report: Report, known: Collection[str]
) -> Iterator[ProjectFiles]:
    """Of folders whose names differ only from a date on, the last in sort order counts."""
    folders: dict[str, dict[str, Artifact]] = defaultdict(dict)
    for artifact in artifacts:
        folder, name = posixpath.split(artifact.name)
        folders[folder][name.lower()] = artifact
    newest = {_series(folder): folder for folder in sorted(folders)}
    for key, folder in newest.items():
        files = folders[folder]
        if manifest := files.get("manifest.json"):
            results = [files[name] for name in sorted(files) if "run_results" in name]
            catalog, sources = files.get("catalog.json"), files.get("sources.json")
            yield ProjectFiles(key, manifest, catalog, sources, results)
        elif key in known or key != folder:  # skipping it would look like a deleted project
            report.fail(UNREADABLE, f"{folder} has no manifest.json yet. Finish the upload.")
        else:
            report.warn("A folder has dbt artifacts but no manifest.json", folder)


def _series(folder: str) -> str:
    scheme, _, bucket, *path = folder.split("/")
    return "/".join([scheme, "", bucket, *map(undated, path)])


def _is_artifact(key: str) -> bool:
    name = posixpath.basename(key).lower()
    is_results = "run_results" in name and name.endswith(".json")
    return is_results or name in ("manifest.json", "catalog.json", "sources.json")
