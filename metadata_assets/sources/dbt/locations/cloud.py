"""Which of dbt Cloud's runs to read, and their artifacts."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

import msgspec
from pydantic import SecretStr

from metadata_assets.common.errors import IngestError
from metadata_assets.common.http import public_url
from metadata_assets.common.report import Report
from metadata_assets.sources.dbt.locations.base import (
    UNREADABLE,
    Artifact,
    Location,
    ProjectFiles,
    State,
)
from metadata_assets.sources.dbt.locations.cloud_api import CloudApi, Environment, Job, Run
from metadata_assets.sources.dbt.locations.connections import AutoDiscovery

SUCCESS, ERROR = 10, 20
RUNS_NAMING_PROJECTS = 100
MAX_RUNS_SEARCHED = 2_000


@dataclass(frozen=True)
class _Choice:
    key: str
    built: Run  # gives the models
    newest: Run  # gives the results


@dataclass
class DbtCloud(Location):
    url: str
    token: SecretStr
    account_id: int
    project_id: int | None
    job_id: int | None
    run_id: int | None = None
    discovery: AutoDiscovery = field(default_factory=AutoDiscovery)

    def __post_init__(self) -> None:
        super().__init__()
        self._chosen: State = {}

    @property
    def address(self) -> str:
        project = f", project {self.project_id}" if self.project_id else ""
        return f"{public_url(self.url)}, account {self.account_id}{project}"

    def find(self, report: Report, known: Collection[str]) -> list[ProjectFiles]:
        projects = []
        for choice in self._choose(known):
            try:
                projects.append(self._files(choice, report))
            except IngestError as error:
                report.fail(UNREADABLE, str(error))
        return projects

    def state(self, report: Report, known: Collection[str]) -> State:
        """A finished run's artifacts never change, so its number is enough."""
        self._choose(known)
        return self._chosen

    def state_of(self, projects: Sequence[ProjectFiles]) -> State:
        return self._chosen

    @property
    def receives_uploads(self) -> bool:
        return False

    def _choose(self, known: Collection[str]) -> list[_Choice]:
        if self.run_id and not self.discovery.enabled:
            run = self._api.run(self.run_id)
            choices = [_Choice("", run, run)]
        else:
            found = (self._newest(key, filters) for key, filters in self._series(known).items())
            choices = sorted(filter(None, found), key=lambda choice: -choice.built.id)
        if not choices:
            raise IngestError(
                f"dbt Cloud has no finished run for {self.address}. "
                "Check the project and job ids, or run the job once."
            )
        self._chosen = {c.key: [f"{c.built.id} {c.newest.id} {c.newest.status}"] for c in choices}
        return choices

    def _series(self, known: Collection[str]) -> dict[str, dict[str, Any]]:
        """Filters for each series of runs that stands for one project."""
        if self.discovery.enabled:
            return {f"job {job}": {"job_definition_id": job} for job in self._production_jobs()}
        if self.project_id or self.job_id:
            return {"": {"project_id": self.project_id, "job_definition_id": self.job_id}}
        # Taking the account's newest run alone would let projects delete each other's models.
        recent = islice(self._runs({}, SUCCESS, ERROR), RUNS_NAMING_PROJECTS)
        projects = {str(run.project_id) for run in recent} | set(filter(str.isdigit, known))
        return {project: {"project_id": project} for project in sorted(projects)}

    def _production_jobs(self) -> list[int]:
        project = {"project_id": self.project_id}
        return [
            job.id
            for environment in self._api.listed("/environments/", Environment, project)
            if environment.deployment_type == "production"
            for job in self._api.listed("/jobs/", Job, project | {"environment_id": environment.id})
            if self.discovery.job_id_pattern.allows(str(job.id))
            and (job.generate_docs or not self.discovery.require_generate_docs)
        ]

    def _newest(self, key: str, filters: dict[str, Any]) -> _Choice | None:
        newest = next(self._runs(filters, SUCCESS, ERROR), None)
        if newest is None:
            return None
        built = newest if newest.status == SUCCESS else next(self._runs(filters, SUCCESS), newest)
        return _Choice(key, built, newest)

    def _runs(self, filters: dict[str, Any], *statuses: int) -> Iterator[Run]:
        """Newest first. A pull request's run builds in a scratch schema, and is left out."""
        query = filters | {
            "status__in": msgspec.json.encode(statuses).decode(),
            "order_by": "-finished_at",
            "include_related": "trigger",
        }
        for run in islice(self._api.listed("/runs/", Run, query), MAX_RUNS_SEARCHED):
            if self.job_id or not (run.trigger and run.trigger.schema_override):
                yield run

    def _files(self, choice: _Choice, report: Report) -> ProjectFiles:
        built, newest = choice.built, choice.newest
        if built.status != SUCCESS:
            report.warn("No dbt Cloud run has succeeded, so models come from a failed one")
        built_steps = self._steps(built)
        newest_steps = built_steps if newest is built else self._steps(newest)
        manifests = self._artifacts(built, built_steps, "manifest.json")
        manifest = next(manifests, None)
        if manifest is None:
            raise IngestError(
                f"dbt Cloud run {built.id} left no manifest.json. Name a job that runs dbt build."
            )
        later = self._artifacts(newest, [] if newest is built else newest_steps, "manifest.json")
        return ProjectFiles(
            choice.key,
            manifest,
            catalog=next(self._artifacts(built, built_steps, "catalog.json"), None),
            sources=next(self._artifacts(newest, newest_steps, "sources.json"), None),
            run_results=list(self._artifacts(newest, newest_steps, "run_results.json")),
            earlier_manifests=manifests,
            later_manifest=next(later, None),
        )

    def _steps(self, run: Run) -> list[int]:
        return sorted((step.index for step in self._api.run(run.id).run_steps or ()), reverse=True)

    def _artifacts(self, run: Run, steps: list[int], file: str) -> Iterator[Artifact]:
        """One for each step that wrote the file. Only asking for it tells whether a step did."""
        for step in steps:
            name = f"dbt Cloud run {run.id}, step {step}, {file}"
            content = self._api.fetch(f"/runs/{run.id}/artifacts/{file}", {"step": step})
            if content is not None:
                yield Artifact(name, "", len(content), content.__bytes__)

    @cached_property
    def _api(self) -> CloudApi:
        api = CloudApi(self.url, self.token, self.account_id, self.address)
        self.resources.callback(api.close)
        return api
