"""The `openmetadata` sink."""

from collections.abc import Iterator
from contextlib import closing
from urllib.parse import quote

from metadata_assets.common.errors import IngestError
from metadata_assets.common.http import public_url
from metadata_assets.common.report import Report
from metadata_assets.model.log_view import LogView
from metadata_assets.sinks.base import Backlog, Difference, Recall, Receipt, Sink
from metadata_assets.sinks.openmetadata.client import Client, RefusedError
from metadata_assets.sinks.openmetadata.config import OpenMetadataConfig
from metadata_assets.sinks.openmetadata.directory import Directory
from metadata_assets.sinks.openmetadata.links import is_dbt, without_links
from metadata_assets.sinks.openmetadata.notebook import Notebook
from metadata_assets.sinks.openmetadata.places import PIPELINE, TABLE, TOPIC, Places
from metadata_assets.sinks.openmetadata.publication import Publication, differences
from metadata_assets.sinks.openmetadata.session import Session


class OpenMetadataSink(Sink[OpenMetadataConfig]):
    config_type = OpenMetadataConfig
    kind = "openmetadata"
    revisits = True

    def __init__(self, config: OpenMetadataConfig, recall: Recall = lambda _keys: {}) -> None:
        super().__init__(config)
        self._recall = recall

    def address(self) -> str:
        return public_url(self.config.server)

    def remembering(self, recall: Recall) -> "OpenMetadataSink":
        return OpenMetadataSink(self.config, recall)

    def check(self, report: Report) -> None:
        with closing(Client(self.config)) as client:
            try:
                report.note("OpenMetadata", f"version {client.version()} at {self.address()}")
                self._check_services(Directory(client, self.config), report)
                _check_permissions(client, report)
            except (IngestError, RefusedError) as error:
                report.fail(str(error))

    def publish(self, backlog: Backlog, report: Report) -> Iterator[Receipt]:
        notebook, merges = Notebook(backlog.notes), backlog.merges
        session = Session(
            self.config, backlog.log, notebook, report, merges=merges, read_only=False
        )
        with closing(session):
            yield from Publication(session, backlog).run()

    def compare(self, expected: LogView, merges: bool, report: Report) -> Iterator[Difference]:
        notebook = Notebook(without_links(self._recall))
        session = Session(self.config, expected, notebook, report, merges=merges, read_only=True)
        with closing(session):
            yield from differences(session, expected)

    def link(self, urn: str) -> str | None:
        """A search, since only the server knows an entity's service and letter case."""
        place = Places(self.config, one_environment=True).of(urn)
        if place is None or is_dbt(urn):
            return None
        site, name = self.address().removesuffix("/api"), place.name.rpartition("/")[2]
        return f"{site}/explore/{place.kind.collection}?search={quote(name, safe='')}"

    def _check_services(self, directory: Directory, report: Report) -> None:
        config = self.config
        services = [s.name for kind in (TABLE, TOPIC, PIPELINE) for s in directory.services(kind)]
        report.note("services", ", ".join(services) or "none yet")
        for name in filter(None, (config.database_service, *config.services.values())):
            if name.casefold() in map(str.casefold, services):
                continue
            if config.create_missing:
                report.warn("This service does not exist, and will be created", name)
            else:
                report.fail(f"There is no service called '{name}'. Name one that exists.")


def _check_permissions(client: Client, report: Report) -> None:
    permissions = (client.get("/permissions/table") or {}).get("permissions", [])
    access = {permission["operation"]: permission["access"] for permission in permissions}
    if access.get("EditAll") in ("deny", "notAllow"):
        report.fail("The token may not edit tables. Use the ingestion bot's, or give it that role.")
