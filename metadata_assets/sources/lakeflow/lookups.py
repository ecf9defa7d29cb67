"""What a definition refers to but does not hold, from the files or else the workspace."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from metadata_assets.common.report import Report
from metadata_assets.sources.lakeflow.bundle import section
from metadata_assets.sources.lakeflow.files import Definitions
from metadata_assets.sources.lakeflow.settings import Json
from metadata_assets.sources.lakeflow.workspace import RequestError, Workspace

T = TypeVar("T")


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[str]
    pipeline_id: str | None


class Lookups:
    """Asks the workspace for each thing once. None means absent, forbidden or unknowable."""

    def __init__(self, files: Definitions, workspace: Workspace | None, report: Report) -> None:
        self._files = files
        self._workspace = workspace
        self._report = report
        self._answers: dict[str, Any] = {}
        self.denials = 0  # grows with each answer that a missing permission withheld

    def gateway(self, gateway_id: str) -> Json | None:
        """The gateway pipeline's settings."""
        if declared := self._files.gateway(gateway_id):
            return {**declared.settings, "name": declared.name}
        if "${" in gateway_id:
            return None
        live = self._ask(f"gateway {gateway_id}", lambda api: api.pipeline(gateway_id))
        return live and section(live, "spec")

    def connection_type(self, name: str) -> str | None:
        found = self._ask(f"connection {name}", lambda api: api.connection(name))
        return found.get("connection_type") if found else None

    def foreign_catalog(self, name: str) -> Json | None:
        declared = self._files.catalogs.get(name.lower())
        return declared or self._ask(f"catalog {name}", lambda api: api.catalog(name))

    def tables(self, catalog: str, schema: str) -> dict[str, Table] | None:
        """By lower-case name. A schema that does not exist yet has none."""

        def list_tables(workspace: Workspace) -> dict[str, Table]:
            try:
                return {t.name.lower(): t for t in map(_table, workspace.tables(catalog, schema))}
            except RequestError as error:
                if error.status != 404:
                    raise
                return {}

        return self._ask(f"tables of {catalog}.{schema}".lower(), list_tables)

    def _ask(self, what: str, request: Callable[[Workspace], T]) -> T | None:
        if self._workspace is None:
            return None
        if what not in self._answers:
            try:
                self._answers[what] = request(self._workspace)
            except RequestError as error:
                self._answers[what] = error
                if error.status == 403:
                    message = "A permission is missing, so lineage may be incomplete"
                    self._report.warn(message, f"{what}: {error}")
        answer: T | RequestError = self._answers[what]
        if not isinstance(answer, RequestError):
            return answer
        if answer.status != 403:
            raise answer
        self.denials += 1
        return None


def _table(listed: Json) -> Table:
    columns = sorted(listed.get("columns") or (), key=lambda column: column.get("position", 0))
    return Table(listed["name"], [column["name"] for column in columns], listed.get("pipeline_id"))
