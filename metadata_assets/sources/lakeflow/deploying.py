"""Comparing files with the workspace, and deploying them. Nothing here deletes."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from metadata_assets.common.errors import IngestError
from metadata_assets.common.report import Report
from metadata_assets.sources.lakeflow.config import LakeflowConfig
from metadata_assets.sources.lakeflow.differences import differences, refusals
from metadata_assets.sources.lakeflow.files import Definitions, read_definitions
from metadata_assets.sources.lakeflow.locating import Listing
from metadata_assets.sources.lakeflow.lookups import Lookups
from metadata_assets.sources.lakeflow.merging import live_settings, merged_settings
from metadata_assets.sources.lakeflow.origins import Origins
from metadata_assets.sources.lakeflow.parsing import (
    Declaration,
    DefinitionError,
    ParsedPipeline,
    parse_pipeline,
)
from metadata_assets.sources.lakeflow.references import advice, unresolved
from metadata_assets.sources.lakeflow.settings import Json
from metadata_assets.sources.lakeflow.workspace import RequestError, Workspace

_GATEWAY_ID = "ingestion_definition.ingestion_gateway_id"


@dataclass
class Change:
    """What applying would do to one pipeline."""

    name: str
    pipeline_id: str | None = None  # None until it is created
    last_modified: int = 0
    settings: Json = field(default_factory=dict)
    differences: list[str] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    new_gateway: "Change | None" = None  # its id is known only once it is created


class Deployer:
    """For a recipe with both `path` and `workspace_url`."""

    def __init__(self, config: LakeflowConfig, report: Report) -> None:
        self._config = config
        self._report = report
        self._workspace = Workspace(config)

    def plan(self) -> list[Change]:
        """Gateways come before the pipelines that use them. This only reads."""
        files = read_definitions(self._config, self._report, self._workspace.user_name())
        listing = Listing(self._workspace.pipelines(), files.name_prefix)
        lookups = Lookups(files, self._workspace, self._report)
        changes: dict[str, Change] = {}  # by place
        names: set[str] = set()
        for declaration in self._selected(files):
            change = changes[declaration.place] = Change(declaration.name)
            if gateway := _gateway_of(declaration, files):
                change.new_gateway = changes[gateway.place]
            try:
                change.name = listing.deployed_name(declaration)
                if change.name in names:
                    raise DefinitionError(f"{declaration.place}name: is taken twice. Rename one.")
                names.add(change.name)
                self._compare(change, self._parse(declaration, change, lookups), listing)
            except (DefinitionError, RequestError) as error:
                change.refusals.append(str(error))
        return list(changes.values())

    def apply(self, changes: list[Change]) -> Iterator[str]:
        """Yields a line as each change is made. After an error, planning again shows the rest."""
        for change in changes:
            if change.new_gateway:
                definition = change.settings["ingestion_definition"]
                definition["ingestion_gateway_id"] = change.new_gateway.pipeline_id
            if change.pipeline_id is None:
                change.pipeline_id = self._workspace.create(change.settings)
                yield f"Created {change.name}: {self._workspace.link(change.pipeline_id)}"
            elif change.differences:
                self._replace(change.pipeline_id, change)
                yield f"Updated {change.name}: {self._workspace.link(change.pipeline_id)}"

    def _selected(self, files: Definitions) -> list[Declaration]:
        allows = self._config.pipeline_pattern.allows
        pipelines = [declaration for declaration in files.pipelines if allows(declaration.name)]
        needed = [_gateway_of(declaration, files) for declaration in pipelines]
        named = [gateway for gateway in files.chosen_gateways if allows(gateway.name)]
        return [g for g in files.gateways.values() if g in named or g in needed] + pipelines

    def _parse(self, declaration: Declaration, change: Change, lookups: Lookups) -> ParsedPipeline:
        settings = {k: v for k, v in declaration.settings.items() if k != "permissions"}
        missing = [
            m for m in unresolved(settings) if not (m[0] == _GATEWAY_ID and change.new_gateway)
        ]
        if missing:
            references = advice(*(reference for _, reference in missing))
            raise DefinitionError(f"{declaration.place}{missing[0][0]}: {references}")
        settings["name"] = change.name
        if change.new_gateway and (gateway_id := change.new_gateway.pipeline_id):
            linked = settings["ingestion_definition"] | {"ingestion_gateway_id": gateway_id}
            settings["ingestion_definition"], change.new_gateway = linked, None
        pipeline = parse_pipeline(replace(declaration, settings=settings), self._report)
        change.refusals += pipeline.rejected.values()
        if not declaration.is_gateway:
            Origins(pipeline, None, self._config, lookups, self._report).check()
        return pipeline

    def _compare(self, change: Change, pipeline: ParsedPipeline, listing: Listing) -> None:
        listed = listing.find(pipeline.spec.id, change.name)
        live = self._workspace.pipeline(listed["pipeline_id"]) if listed else None
        held = live_settings(live) if live else {}
        change.settings = merged_settings(pipeline, held)
        change.differences = differences(held, change.settings)
        if live:
            change.pipeline_id, change.last_modified = live["pipeline_id"], live["last_modified"]
            change.refusals += refusals(held, pipeline, change.settings)
            if change.differences and "deployment" in held:
                message = "A bundle deployed this pipeline, and its next deployment will win"
                self._report.warn(message, change.name)

    def _replace(self, pipeline_id: str, change: Change) -> None:
        try:
            self._workspace.replace(pipeline_id, change.settings, change.last_modified)
        except RequestError:
            # Asking again tells a conflict from a refusal, whichever status it came with.
            live = self._workspace.pipeline(pipeline_id) or {}
            if live.get("last_modified") == change.last_modified:
                raise
            if differences(live_settings(live), change.settings):
                raise IngestError(
                    f"{change.name} was edited after the plan was made, so it was left alone. "
                    "Plan again to see the edit."
                ) from None


def _gateway_of(declaration: Declaration, files: Definitions) -> Declaration | None:
    definition = declaration.settings.get("ingestion_definition")
    if declaration.is_gateway or not isinstance(definition, dict):
        return None
    return files.gateway(str(definition.get("ingestion_gateway_id")))
