"""Finding the pipelines in a file or folder, whichever way they are spelled."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from glob import glob
from pathlib import Path
from typing import Any

from xxhash import xxh3_64

from metadata_assets.common.documents import read_document
from metadata_assets.common.errors import IngestError
from metadata_assets.common.report import Report
from metadata_assets.sources.lakeflow.bundle import (
    MAX_FILE_BYTES,
    OVERRIDES_GLOB,
    Bundle,
    environment_variables,
    section,
)
from metadata_assets.sources.lakeflow.config import LakeflowConfig
from metadata_assets.sources.lakeflow.parsing import Declaration
from metadata_assets.sources.lakeflow.references import PIPELINE_ID, REFERENCE
from metadata_assets.sources.lakeflow.settings import Json
from metadata_assets.sources.lakeflow.spelling import to_rest

ROOT_NAMES = ("databricks.yml", "databricks.yaml")
SUFFIXES = (".yml", ".yaml", ".json")

_BUNDLE_KEYS = {"bundle", "include", "presets", "resources", "targets", "variables"}
_DEFINITION_KEYS = {"ingestion_definition", "gateway_definition"}


@dataclass
class Definitions:
    """What the files declare."""

    name_prefix: str = ""
    pipelines: list[Declaration] = field(default_factory=list)  # those that ingest
    gateways: dict[str, Declaration] = field(default_factory=dict)  # by id, else resource key
    catalogs: dict[str, Json] = field(default_factory=dict)  # by lower-case name

    def gateway(self, gateway_id: str) -> Declaration | None:
        """Before deployment a gateway has no id, and a reference to it stands in for one."""
        link = PIPELINE_ID.fullmatch(gateway_id)
        return self.gateways.get(link[1] if link else gateway_id)


def read_definitions(config: LakeflowConfig, report: Report, user: str | None) -> Definitions:
    """A pipeline that cannot be read is a failure in `report`. A bundle that cannot, an error."""
    path = Path(config.path or "")
    documents = _read_documents(path, report)
    fragments = {file: item for file, item in documents.items() if _is_bundle_part(item)}
    bundle = Bundle(_folder(path), fragments, config.target, config.variables, user)
    bundle.prefix_schemas(report)
    found = Definitions(bundle.name_prefix)
    for key, place, written in _candidates(path, bundle, documents):
        try:
            settings = _pipeline_settings(to_rest(bundle.resolver.resolve(written)))
        except (IngestError, RecursionError) as error:
            report.fail("A pipeline cannot be read", f"{place.rstrip('.: ')}: {error}")
            continue
        name = str(settings.get("name", "")).strip() or key
        name = key if REFERENCE.search(name) else name
        declaration = Declaration(name, name, place, settings)
        if declaration.is_gateway:
            found.gateways[str(settings.get("id", key))] = declaration
        elif _is_meant_to_ingest(settings) or _is_meant_to_ingest(written):
            found.pipelines.append(declaration)
    catalogs = bundle.resolver.resolve(section(bundle.tree, "resources", "catalogs"))
    for key in catalogs:
        catalog = section(catalogs, key)
        found.catalogs[str(catalog.get("name", key)).lower()] = catalog
    if not (found.pipelines or found.gateways or report.failures):
        raise IngestError(
            f"{path}: no pipeline here has an ingestion_definition. Point `path` at a pipeline's "
            "JSON, a bundle's YAML or a bundle's folder."
        )
    return found


def fingerprint(path: Path) -> str:
    """Changes with anything that `read_definitions` reads, even if that is broken."""
    digest = xxh3_64(repr(environment_variables()).encode())
    root = _root(path)
    files = [root] if root else _loose_files(path)
    with suppress(IngestError):
        files += _included(root, read_document(root, MAX_FILE_BYTES)) if root else []
    for file in [*files, *sorted(_folder(path).glob(OVERRIDES_GLOB))]:
        with suppress(OSError), file.open("rb") as content:
            digest.update(file.name.encode(errors="replace") + content.read(MAX_FILE_BYTES + 1))
    return digest.hexdigest()


def _folder(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def _root(path: Path) -> Path | None:
    if not path.is_dir():
        return path
    return next((path / name for name in ROOT_NAMES if (path / name).is_file()), None)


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


def _read_documents(path: Path, report: Report) -> dict[Path, Any]:
    if root := _root(path):
        documents = {root: read_document(root, MAX_FILE_BYTES)}
        included = _included(root, documents[root])
        return documents | {file: read_document(file, MAX_FILE_BYTES) for file in included}
    documents = {}
    for file in _loose_files(path):
        try:
            documents[file] = read_document(file, MAX_FILE_BYTES)
        except IngestError as error:
            report.fail("A file cannot be read", str(error))
    return documents


def _is_bundle_part(document: Any) -> bool:
    return isinstance(document, dict) and bool(document.keys() & _BUNDLE_KEYS)


def _candidates(
    path: Path, bundle: Bundle, documents: dict[Path, Any]
) -> Iterator[tuple[str, str, Any]]:
    """Each thing that may be a pipeline: a name to fall back on, its place, and its content."""
    for key, written in section(bundle.tree, "resources", "pipelines").items():
        yield key, f"{bundle.origins.get(key, path)}: resources.pipelines.{key}.", written
    for file, document in documents.items():
        if isinstance(document, list):
            for index, written in enumerate(document):
                yield f"{file.stem}_{index}", f"{file}: [{index}].", written
        elif not _is_bundle_part(document):
            yield file.stem, f"{file}: ", document


def _is_meant_to_ingest(settings: Any) -> bool:
    """An empty or mistyped definition is a fault to report, and no reason to skip the pipeline."""
    keys = map(str, settings) if isinstance(settings, dict) else ()
    return bool(get_close_matches("ingestion_definition", list(keys), cutoff=0.85))


def _pipeline_settings(document: Any) -> Json:
    """Accept a create request, the reply to a get, or the ingestion definition alone."""
    if not isinstance(document, dict):
        return {}
    if isinstance(document.get("spec"), dict):
        return {"name": document.get("name", ""), **document["spec"]}
    sources = {"connection_name", "ingestion_gateway_id", "ingest_from_uc_foreign_catalog"}
    is_bare = document.keys() & {"objects", *sources} and not document.keys() & _DEFINITION_KEYS
    return {"ingestion_definition": document} if is_bare else document
