"""One reading of the files, the workspace, or both."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from metadata_assets.common.concurrency import in_order
from metadata_assets.common.errors import IngestError
from metadata_assets.common.report import Report
from metadata_assets.model import urns
from metadata_assets.model.batch import Proposal, is_among
from metadata_assets.model.log_view import LogView
from metadata_assets.sources.base import Reading, Unread, Unreadable, chunks
from metadata_assets.sources.lakeflow.aspects import DataJobInputOutput
from metadata_assets.sources.lakeflow.config import LakeflowConfig
from metadata_assets.sources.lakeflow.file_set import fingerprint
from metadata_assets.sources.lakeflow.files import Definitions, read_definitions
from metadata_assets.sources.lakeflow.locating import Listing
from metadata_assets.sources.lakeflow.lookups import Lookups
from metadata_assets.sources.lakeflow.mapping import Deployment, PipelineMapper, flow_urn
from metadata_assets.sources.lakeflow.parsing import Declaration, DefinitionError, parse_pipeline
from metadata_assets.sources.lakeflow.polling import Seen, last_ended
from metadata_assets.sources.lakeflow.runs import Run, read_runs, run_proposals, settled_through
from metadata_assets.sources.lakeflow.screening import screen
from metadata_assets.sources.lakeflow.settings import Json
from metadata_assets.sources.lakeflow.workspace import THREADS, RequestError, Workspace

PIPELINES_AT_ONCE = 8 * THREADS


@dataclass
class _Subject:
    """A pipeline to read. Without a file, its declaration comes from the workspace."""

    identity: str
    declaration: Declaration | None = None
    listed: Json | None = None
    deployment: Deployment = field(default_factory=Deployment)
    runs: list[Run] = field(default_factory=list)
    problem: str | None = None


class Reader:
    def __init__(
        self, config: LakeflowConfig, report: Report, memory: Json, log: LogView | None
    ) -> None:
        self._config = config
        self._report = report
        self._memory = memory
        self._log = log
        self._workspace = Workspace(config) if config.workspace_url else None
        self._before: dict[str, Seen] = memory.get("pipelines", {})
        self._seen: dict[str, Seen] = {}
        self._unreadable: list[Unreadable] = []

    def read(self) -> Reading:
        files = self._read_files()
        listed = self._workspace.pipelines() if self._workspace else []
        for entry in listed:
            seen = self._seen[entry["pipeline_id"]] = {"name": entry["name"]}
            if "settled_ms" in (before := self._before.get(entry["pipeline_id"], {})):
                seen["settled_ms"] = before["settled_ms"]
        if self._config.path:
            subjects = self._declared(files, Listing(listed, files.name_prefix))
        else:
            allows = self._config.pipeline_pattern.allows
            subjects = (_Subject(e["pipeline_id"], None, e) for e in listed if allows(e["name"]))
        yield from chunks(self._proposals(subjects, Lookups(files, self._workspace, self._report)))
        yield from self._unreadable
        if self._unreadable and self._log:
            yield Unread(_logged_jobs(self._log, {record.urn for record in self._unreadable}))
        if not (self._report.counts["pipelines"] or self._report.failures or self._unreadable):
            self._report.warn("No ingestion pipeline was found. Check pipeline_pattern and access")
        self._memory["pipelines"] = self._seen

    def _read_files(self) -> Definitions:
        if not self._config.path:
            return Definitions()
        # Remembered even if the files are broken, so that only an edit wakes the sensor.
        self._memory["files"] = fingerprint(Path(self._config.path))
        user = self._workspace.user_name() if self._workspace else None
        try:
            files = read_definitions(self._config, self._report, user)
        except IngestError as error:
            self._report.fail(str(error))
            return Definitions()
        for gateway in files.chosen_gateways:
            try:
                parse_pipeline(gateway, self._report)
            except DefinitionError as error:
                self._report.warn("A gateway could not be deployed as it is written", str(error))
        return files

    def _declared(self, files: Definitions, listing: Listing) -> Iterator[_Subject]:
        places: dict[str, str] = {}
        for declaration in files.pipelines:
            name, place = declaration.name, declaration.place
            if not self._config.pipeline_pattern.allows(name):
                continue
            subject = _Subject(declaration.identity, declaration)
            try:
                if (first := places.setdefault(name, place)) != place:
                    raise DefinitionError(f"{place}name: is the same as {first}name. Rename one.")
                subject.listed = listing.declared(declaration) if self._workspace else None
            except DefinitionError as error:
                subject.problem = str(error)
            yield subject

    def _proposals(self, subjects: Iterable[_Subject], lookups: Lookups) -> Iterator[Proposal]:
        with ThreadPoolExecutor(THREADS) as pool:
            fetched = in_order(pool, self._fetch, subjects, PIPELINES_AT_ONCE)
            for subject in fetched if self._workspace else subjects:
                yield from self._pipeline(subject, lookups)

    def _fetch(self, subject: _Subject) -> _Subject:
        workspace, listed = self._workspace, subject.listed
        if not (workspace and listed):
            return subject
        pipeline_id, name = listed["pipeline_id"], listed["name"]
        seen = self._seen[pipeline_id]
        seen.update({"is_read": True, "last_ended": last_ended(listed)})
        try:
            live = workspace.pipeline(pipeline_id) or {}
            settings = live.get("spec") or {}
            if "ingestion_definition" not in settings:
                self._seen[pipeline_id] = {"name": name}
                return subject
            seen["last_modified"] = live.get("last_modified", 0)
            source_type = settings["ingestion_definition"].get("source_type")
            subject.deployment = Deployment(pipeline_id, workspace.link(pipeline_id), source_type)
            if subject.declaration is None:
                subject.declaration = Declaration(pipeline_id, name, f"{name}: ", settings)
            if limit := self._config.max_updates:
                subject.runs = read_runs(workspace, pipeline_id, seen.get("settled_ms"), limit)
        except RequestError as error:
            subject.problem = f"{name}: {error}"
        return subject

    def _pipeline(self, subject: _Subject, lookups: Lookups) -> Iterator[Proposal]:
        flow, declaration = flow_urn(subject.identity, self._config), subject.declaration
        locator = declaration.place.rstrip(".: ") if declaration else subject.identity
        if subject.problem:
            self._unreadable.append(Unreadable(locator, subject.problem, flow))
        if subject.problem or declaration is None:
            return
        try:
            parse = screen if self._config.path else parse_pipeline
            pipeline = parse(declaration, self._report)
            denials = lookups.denials
            mapper = PipelineMapper(
                pipeline, subject.deployment, self._config, lookups, self._report
            )
            proposals = list(mapper.proposals())
        except (DefinitionError, RequestError) as error:
            self._unreadable.append(Unreadable(locator, str(error), flow))
            return
        self._unreadable += [Unreadable(*item, flow) for item in pipeline.rejected.items()]
        self._report.count("pipelines")
        self._report.count("table pairs", sum(p.aspect == "dataJobInfo" for p in proposals))
        self._report.count("updates", len(subject.runs))
        if self._log and lookups.denials > denials:
            yield from _without_losses(self._log, proposals, mapper.jobs_with_stand_ins)
        else:
            yield from proposals
        for run in subject.runs:
            yield from run_proposals(run, flow, self._config.env)
        if subject.deployment.pipeline_id and self._config.max_updates:
            seen = self._seen[subject.deployment.pipeline_id]
            seen["settled_ms"] = settled_through(subject.runs, seen.get("settled_ms"))


def _without_losses(
    log: LogView, proposals: list[Proposal], stand_ins: set[str]
) -> Iterator[Proposal]:
    """A permission that was taken away must not erase the lineage that it once showed."""
    lineage, columns = DataJobInputOutput.aspect_name, '"fineGrainedLineages"'
    logged = log.latest((p.urn, lineage) for p in proposals if p.aspect == lineage)
    for proposal in proposals:
        old = logged.get((proposal.urn, proposal.aspect), "")
        lost_columns = columns in old and columns not in proposal.value
        keeps_old = old and (lost_columns or proposal.urn in stand_ins)
        yield proposal._replace(value=old) if keeps_old else proposal


def _logged_jobs(log: LogView, flows: set[str]) -> list[str]:
    statuses = log.current(where=lambda rows: is_among(rows["aspect"], ["status"]), columns=["urn"])
    logged = (urn for batch in statuses for urn in batch["urn"].to_pylist())
    return [urn for urn in logged if urns.components(urn)[0] in flows]
