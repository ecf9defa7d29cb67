"""Finding the pipelines in a file or folder, whichever way they are spelled."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from metadata_assets.common.errors import IngestError
from metadata_assets.common.report import Report
from metadata_assets.sources.lakeflow.bundle import (
    Bundle,
    section,
)
from metadata_assets.sources.lakeflow.config import LakeflowConfig
from metadata_assets.sources.lakeflow.file_set import read_files
from metadata_assets.sources.lakeflow.parsing import Declaration
from metadata_assets.sources.lakeflow.references import PIPELINE_ID, REFERENCE
from metadata_assets.sources.lakeflow.settings import Json
from metadata_assets.sources.lakeflow.spelling import to_rest

_BUNDLE_KEYS = {"bundle", "include", "presets", "resources", "targets", "variables"}
_DEFINITION_KEYS = {"ingestion_definition", "gateway_definition"}


@dataclass
class Definitions:
    """What the files declare."""

    name_prefix: str = ""
    pipelines: list[Declaration] = field(default_factory=list)  # those that ingest
    gateways: dict[str, Declaration] = field(default_factory=dict)  # by id, else resource key
    chosen_gateways: list[Declaration] = field(default_factory=list)  # those within `path`
    catalogs: dict[str, Json] = field(default_factory=dict)  # by lower-case name

    def gateway(self, gateway_id: str) -> Declaration | None:
        """Before deployment a gateway has no id, and a reference to it stands in for one."""
        link = PIPELINE_ID.fullmatch(gateway_id)
        return self.gateways.get(link[1] if link else gateway_id)


def read_definitions(config: LakeflowConfig, report: Report, user: str | None) -> Definitions:
    """A pipeline that cannot be read is a failure in `report`. A bundle that cannot, an error."""
    path = Path(config.path or "")
    folder, documents, chosen = read_files(path, report)
    fragments = {file: item for file, item in documents.items() if _is_bundle_part(item)}
    bundle = Bundle(folder, fragments, config.target, config.variables, user)
    bundle.prefix_schemas(report)
    found = Definitions(bundle.name_prefix)
    for key, file, place, written in _candidates(bundle, documents):
        is_chosen = chosen is None or file in chosen
        if not (is_chosen or (isinstance(written, dict) and "gateway_definition" in written)):
            continue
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
            if is_chosen:
                found.chosen_gateways.append(declaration)
        elif _is_meant_to_ingest(settings) or _is_meant_to_ingest(written):
            found.pipelines.append(declaration)
    catalogs = bundle.resolver.resolve(section(bundle.tree, "resources", "catalogs"))
    for key in catalogs:
        catalog = section(catalogs, key)
        found.catalogs[str(catalog.get("name", key)).lower()] = catalog
    if not (found.pipelines or found.chosen_gateways or report.failures):
        raise IngestError(
            f"{path}: no pipeline here has an ingestion_definition. Point `path` at a pipeline's "
            "JSON, a bundle's YAML or a bundle's folder."
        )
    return found


def _is_bundle_part(document: Any) -> bool:
    return isinstance(document, dict) and bool(document.keys() & _BUNDLE_KEYS)


def _candidates(bundle: Bundle, documents: dict[Path, Any]) -> Iterator[tuple[str, Path, str, Any]]:
    """Each thing that may be a pipeline: a name to fall back on, its file, place and content."""
    for key, written in section(bundle.tree, "resources", "pipelines").items():
        file = bundle.origins[key]
        yield key, file, f"{file}: resources.pipelines.{key}.", written
    for file, document in documents.items():
        if isinstance(document, list):
            for index, written in enumerate(document):
                yield f"{file.stem}_{index}", file, f"{file}: [{index}].", written
        elif not _is_bundle_part(document):
            yield file.stem, file, f"{file}: ", document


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
