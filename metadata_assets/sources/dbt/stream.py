"""Reading every project at a location as one snapshot, and noticing new runs."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing

from metadata_assets.common.datahub_api import DataHubApi
from metadata_assets.common.errors import IngestError
from metadata_assets.model.aspect_kinds import TIMESERIES_ASPECTS
from metadata_assets.model.batch import Proposal, make_batch
from metadata_assets.sources.base import (
    Json,
    Poll,
    ReadContext,
    Reading,
    SnapshotStream,
    Unread,
    Window,
    chunks,
)
from metadata_assets.sources.dbt.arrival import seconds_to_wait
from metadata_assets.sources.dbt.config import DbtOptions
from metadata_assets.sources.dbt.lineage.tracer import Tracer
from metadata_assets.sources.dbt.locations.base import UNREADABLE, Location, ProjectFiles
from metadata_assets.sources.dbt.lookup import Lookup
from metadata_assets.sources.dbt.mapping.projects import ProjectMapper
from metadata_assets.sources.dbt.mapping.view import ProjectView
from metadata_assets.sources.dbt.project import Project, load_project
from metadata_assets.sources.dbt.succession import refuse_another_project

BYTES_WORTH_WARMING_UP = 1 << 20
_NOTHING_RAN = (
    "no test or model ran. `dbt docs generate` and `dbt compile` overwrite the results of "
    "`dbt build`, so copy those first."
)


class ProjectStream(SnapshotStream):
    description = "One row is an aspect of a dbt node, of its warehouse table, or of a test."

    def __init__(
        self, config: DbtOptions, location: Callable[[], Location], datahub: DataHubApi | None
    ) -> None:
        self._datahub = datahub
        self._config = config
        self._location = location

    def read(self, window: Window, context: ReadContext) -> Reading:
        location, memory = self._location(), context.memory
        known = memory.get("projects", [])
        memory["read_at"] = time.time()
        with location.resources:
            projects = location.find(context.report, known)
            lookup = Lookup(self._datahub) if self._datahub else None
            if lookup:
                location.resources.callback(lookup.close)
            mapper = ProjectMapper(context, lookup)
            yield from chunks(_each_once(self._proposals(projects, mapper, context)))
        yield Unread(mapper.spared)
        # Broken artifacts count as seen, so that the sensor waits for them to change.
        memory["artifacts"] = location.state_of(projects)
        still_expected = known if context.report.failures else []
        memory["projects"] = sorted({*still_expected, *(files.key for files in projects)})

    def poll(self, windows: Sequence[Window], context: ReadContext, cursor: Json) -> Poll:
        location = self._location()
        with location.resources:
            state = location.state(context.report, context.memory.get("projects", []))
        if not state:
            raise IngestError(context.report.failures[UNREADABLE].examples[0])
        last_read = context.memory.get("artifacts", {})
        if state == last_read:
            cursor.clear()
            return Poll(False, "dbt has not run since the last read.")
        if location.is_being_written(context.memory.get("read_at", 0)):
            return Poll(False, "dbt is running. Its artifacts will be read when it has finished.")
        if location.receives_uploads and (seconds := seconds_to_wait(last_read, state, cursor)):
            return Poll(False, f"Some artifacts are new. Waiting {seconds:.0f} s for the others.")
        cursor.clear()
        return Poll(True, "dbt has written new artifacts.")

    def _proposals(
        self, projects: list[ProjectFiles], mapper: ProjectMapper, context: ReadContext
    ) -> Iterator[Proposal]:
        instances: set[str] = set()
        tracer = Tracer(context.cache_folder, self._config.parsing_timeout_seconds)
        with closing(tracer):
            if sum(files.manifest.size for files in projects) > BYTES_WORTH_WARMING_UP:
                tracer.warm_up()
                make_batch([], [], [])  # meanwhile: the first batch makes Arrow import pandas
            for files in projects:
                try:
                    project = load_project(files)
                    instance = self._instance(files, project, instances)
                    view = ProjectView(self._config, project, instance, context.report)
                    if len(projects) == 1:
                        self._hold_to_one_project(view, context)
                except IngestError as error:
                    context.report.fail(UNREADABLE, str(error))
                else:
                    context.report.count("dbt projects")
                    if files.run_results and not project.has_run_results:
                        context.report.note(files.run_results[0].name, _NOTHING_RAN)
                    yield from mapper.map(view, tracer)
        yield from mapper.finish()

    def _hold_to_one_project(self, view: ProjectView, context: ReadContext) -> None:
        stateful, name = self._config.stateful_ingestion, view.project.metadata.project_name
        is_guarded = stateful.removes_stale and stateful.fail_safe_threshold < 100
        if is_guarded and name != context.memory.get("project_name"):
            refuse_another_project(view, context.log)
        context.memory["project_name"] = name

    def _instance(self, files: ProjectFiles, project: Project, taken: set[str]) -> str | None:
        if self._config.platform_instance or not files.is_own_instance:
            return self._config.platform_instance
        name = project.metadata.project_name
        if not name or name in taken:
            raise IngestError(
                f"{files.manifest.name}: each manifest that a glob matches needs a project name "
                "of its own, which dbt writes from 1.6 on. Narrow manifest_path."
            )
        taken.add(name)
        return name


def _each_once(proposals: Iterable[Proposal]) -> Iterator[Proposal]:
    """Projects and nodes can share a URN. The first value stands."""
    seen = set()
    for proposal in proposals:
        key = proposal.urn, proposal.aspect
        if key not in seen or proposal.aspect in TIMESERIES_ASPECTS:
            seen.add(key)
            yield proposal
