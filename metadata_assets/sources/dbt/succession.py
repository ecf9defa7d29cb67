"""Telling another project from the one that a recipe has been reading, which its path cannot."""

from collections.abc import Iterator

import msgspec

from metadata_assets.common.errors import IngestError
from metadata_assets.model.aspects import DatasetProperties, Status
from metadata_assets.model.batch import is_among
from metadata_assets.model.log_view import LogView
from metadata_assets.sources.dbt.mapping.view import ProjectView


def refuse_another_project(view: ProjectView, log: LogView) -> None:
    """A renamed project still has its tables, and a moved one still has its name."""
    project = view.project
    name, logged = project.metadata.project_name, dict(_live_packages(log))
    packages = {node.package_name for node in project.nodes.values()}
    lost = {urn: package for urn, package in logged.items() if package not in packages}
    if not (name and lost) or name in logged.values():
        return
    if lost.keys().isdisjoint(map(view.dbt_urn, filter(view.is_dataset, project.nodes.values()))):
        raise IngestError(
            f"This recipe's name belongs to the dbt project '{min(lost.values())}', but its "
            f"manifest is now that of '{name}'. Give it its own pipeline_name. To replace the "
            "first project and soft-delete its models, run once with "
            "stateful_ingestion.fail_safe_threshold: 100"
        )


def _live_packages(log: LogView) -> Iterator[tuple[str, str]]:
    described = {
        row["urn"]: msgspec.json.decode(row["value"], type=DatasetProperties).custom_properties
        for batch in log.current(
            where=lambda batch: is_among(batch["aspect"], [DatasetProperties.aspect_name]),
            columns=["urn", "value"],
        )
        for row in batch.to_pylist()
    }
    for (urn, _), status in log.latest((urn, Status.aspect_name) for urn in described).items():
        package = described[urn].get("dbt_package_name")
        if package and not msgspec.json.decode(status, type=Status).removed:
            yield urn, package
