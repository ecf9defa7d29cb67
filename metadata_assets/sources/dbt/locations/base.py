"""What every location offers: projects, as artifacts that have not been downloaded yet."""

import gzip
import io
import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from xxhash import xxh3_64_hexdigest

from metadata_assets.common.errors import IngestError
from metadata_assets.common.report import Report

MAX_ARTIFACT_BYTES = 2 << 30
SILENCE_SECONDS = 20  # after which a request is given up, and tried again
UNREADABLE = "Part of dbt's artifacts could not be read"
_DATE = re.compile(r"\d{4}-\d{2}-\d{2}[^/]*")

State = dict[str, list[str]]  # for each project, a mark for each artifact's present version


@dataclass(frozen=True)
class Artifact:
    name: str  # a path or URL that is safe to show
    version: str  # changes whenever the content does
    size: int  # 0 if unknown
    download: Callable[[], bytes]

    def content(self) -> bytes:
        refuse_oversized(self.name, self.size)
        content = self.download()
        if self.name.endswith(".gz"):
            try:
                content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_ARTIFACT_BYTES + 1)
            except (OSError, EOFError, zlib.error) as error:
                raise IngestError(f"{self.name}: {error}. Write or upload it again.") from None
            refuse_oversized(self.name, len(content))
        return content


@dataclass(frozen=True)
class ProjectFiles:
    key: str  # the same for every run of one project
    manifest: Artifact
    catalog: Artifact | None = None
    sources: Artifact | None = None
    run_results: Sequence[Artifact] = ()
    earlier_manifests: Iterable[Artifact] = ()  # of the same run's steps, for compiled SQL
    later_manifest: Artifact | None = None  # of a failed run, for the tests that it added
    is_own_instance: bool = False  # whether the project's name is its platform instance

    @property
    def artifacts(self) -> list[Artifact]:
        optional = [self.catalog, self.sources, self.later_manifest]
        return [self.manifest, *self.run_results, *filter(None, optional)]


class Location(ABC):
    """Connects only once it is asked. `resources` closes whatever it opened."""

    def __init__(self) -> None:
        self.resources = ExitStack()

    @property
    @abstractmethod
    def address(self) -> str:
        """Names the place without secrets, and without what changes from run to run."""

    @abstractmethod
    def find(self, report: Report, known: Collection[str]) -> list[ProjectFiles]:
        """List projects without downloading them. `known` holds the keys found last time.

        A part that cannot be listed is reported as a failure. If none can, this raises.
        """

    def state(self, report: Report, known: Collection[str]) -> State:
        """Changes whenever there is a new run."""
        return self.state_of(self.find(report, known))

    def state_of(self, projects: Sequence[ProjectFiles]) -> State:
        return {
            files.key: [
                xxh3_64_hexdigest(ascii((a.name, a.version)).encode()) for a in files.artifacts
            ]
            for files in projects
        }

    @property
    def receives_uploads(self) -> bool:
        """Whether a run's artifacts arrive one by one, with nothing to mark the last."""
        return True

    def is_being_written(self, last_read_at: float) -> bool:
        """Whether dbt is known to have more to write for the run that changed the artifacts."""
        return False


def undated(path: str) -> str:
    return _DATE.sub("*", path)


def refuse_oversized(name: str, size: int) -> None:
    if size > MAX_ARTIFACT_BYTES:
        raise IngestError(
            f"{name}: larger than the limit of {MAX_ARTIFACT_BYTES >> 30} GiB. "
            "Check that it is a dbt artifact."
        )
