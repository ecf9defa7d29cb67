"""One dbt project, joined from its artifacts."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypeVar

import msgspec

from metadata_assets.common.errors import IngestError
from metadata_assets.sources.dbt.artifacts import (
    Catalog,
    Manifest,
    Metadata,
    Node,
    Result,
    Results,
    StoredTable,
)
from metadata_assets.sources.dbt.locations.base import Artifact, ProjectFiles

# These commands write `success` for nodes that they compiled and never ran.
_COMPILING_COMMANDS = ("generate", "compile", "docs", "parse", "show")

T = TypeVar("T")
ArtifactT = TypeVar("ArtifactT", Manifest, Catalog, Results)


class Execution(NamedTuple):
    """One time that dbt ran a node, or checked a source's freshness."""

    result: Result
    invocation_id: str
    started_ms: int
    ended_ms: int | None


@dataclass
class Project:
    metadata: Metadata
    nodes: dict[str, Node] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)  # why, by unique id
    catalog_metadata: Metadata | None = None
    tables: dict[str, StoredTable] = field(default_factory=dict)
    executions: dict[str, list[Execution]] = field(default_factory=dict)  # oldest first

    def parents(self, node: Node) -> list[Node]:
        return [self.nodes[id_] for id_ in sorted(set(node.depends_on.nodes)) if id_ in self.nodes]

    @property
    def has_run_results(self) -> bool:
        return not all(unique_id.startswith("source.") for unique_id in self.executions)

    @property
    def versions(self) -> dict[str, str | None]:
        catalog = self.catalog_metadata or Metadata()
        return {
            "manifest_schema": self.metadata.dbt_schema_version or None,
            "manifest_version": self.metadata.dbt_version,
            "manifest_adapter": self.metadata.adapter_type,
            "catalog_schema": catalog.dbt_schema_version or None,
            "catalog_version": catalog.dbt_version,
        }


def load_project(files: ProjectFiles) -> Project:
    """Read every artifact before anything is emitted, so that a broken one changes nothing."""
    project = _read_manifest(files.manifest)
    _complete_sql(project, iter(files.earlier_manifests))
    if files.later_manifest:
        for node in _read_manifest(files.later_manifest).nodes.values():
            if node.resource_type == "test" and project.nodes.keys() >= set(node.depends_on.nodes):
                project.nodes.setdefault(node.unique_id, node)
    if files.catalog:
        catalog = _decode(files.catalog, Catalog, "catalog")
        project.catalog_metadata = catalog.metadata
        project.tables = catalog.nodes | catalog.sources
    results = [_decode(artifact, Results, "run-results") for artifact in files.run_results]
    if files.sources:
        results.append(_decode(files.sources, Results, "sources"))
    project.executions = _executions(results)
    return project


def milliseconds(moment: datetime) -> int:
    return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


def _complete_sql(project: Project, manifests: Iterator[Artifact]) -> None:
    """Each dbt command compiles only the nodes that it runs."""
    models = [node for node in project.nodes.values() if node.resource_type == "model"]
    while not all(node.compiled_code for node in models) and (artifact := next(manifests, None)):
        for id_, earlier in _read_manifest(artifact).nodes.items():
            if node := project.nodes.get(id_):
                node.compiled_code = node.compiled_code or earlier.compiled_code


def _read_manifest(artifact: Artifact) -> Project:
    manifest = _decode(artifact, Manifest, "manifest")
    project = Project(manifest.metadata)
    for section in (
        manifest.nodes,
        manifest.sources,
        manifest.exposures,
        manifest.semantic_models,
        manifest.metrics,
    ):
        for unique_id, raw in (section or {}).items():
            try:
                node = _parse(raw, Node)
            except (ValueError, RecursionError) as error:
                project.unreadable[unique_id] = str(error)
            else:
                node.unique_id = unique_id
                if node.config.enabled:
                    project.nodes[unique_id] = node
    return project


def _decode(artifact: Artifact, shape: type[ArtifactT], kind: str) -> ArtifactT:
    content = artifact.content()
    try:
        decoded = _parse(content, shape)
    except msgspec.ValidationError as error:
        raise IngestError(
            f"{artifact.name}: not a dbt {kind} file ({error}). Check the recipe's paths."
        ) from None
    except (ValueError, RecursionError) as error:
        raise IngestError(
            f"{artifact.name}: not complete JSON ({error}). It may be truncated, or still being "
            "written. Write or upload it again."
        ) from None
    declared = decoded.metadata.dbt_schema_version
    if declared and f"/{kind}/" not in declared:
        raise IngestError(
            f"{artifact.name}: not a dbt {kind} file, but {declared}. Check the recipe's paths."
        )
    return decoded


def _parse(content: bytes | msgspec.Raw, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(content, type=shape, strict=False)
    except ValueError:
        # dbt can write NaN, and Fusion writes null where dbt Core writes an empty value.
        document = json.loads(bytes(content), parse_constant=str, object_hook=_without_nulls)
        return msgspec.json.decode(json.dumps(document), type=shape, strict=False)


def _without_nulls(mapping: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if value is not None}


def _executions(files: list[Results]) -> dict[str, list[Execution]]:
    executions = defaultdict(list)
    for file in files:
        if (file.args.which or file.args.command) in _COMPILING_COMMANDS:
            continue
        for result in file.results:
            if _was_executed(result) and (execution := _execution(result, file.metadata)):
                executions[result.unique_id].append(execution)
    return {id_: sorted(found, key=lambda e: e.started_ms) for id_, found in executions.items()}


def _was_executed(result: Result) -> bool:
    """A test that ran says `pass`. One that says `success` and nothing else was only compiled."""
    result.status = result.status.lower()
    if result.unique_id.startswith("test.") and result.status == "success":
        return result.failures is not None or result.message is not None
    return result.status not in ("skipped", "no-op", "reused")


def _execution(result: Result, metadata: Metadata) -> Execution | None:
    timing = next((step for step in result.timing if step.name == "execute"), None)
    started = result.snapshotted_at or (timing and timing.started_at) or metadata.generated_at
    if not started:
        return None
    ended_ms = milliseconds(timing.completed_at) if timing and timing.completed_at else None
    return Execution(result, metadata.invocation_id or "unknown", milliseconds(started), ended_ms)
