"""The `dbt` and `dbt-cloud` sources, which differ only in where their artifacts are."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import TypeVar

from metadata_assets.common.datahub_api import DataHubApi
from metadata_assets.common.errors import IngestError, RecipeError
from metadata_assets.common.http import public_url
from metadata_assets.common.report import Report
from metadata_assets.model.urns import dataset_key, dataset_urn
from metadata_assets.sources.base import Source, Stream
from metadata_assets.sources.dbt.config import DbtCloudConfig, DbtConfig, DbtOptions
from metadata_assets.sources.dbt.locations import blocks
from metadata_assets.sources.dbt.locations.azure import AzureStore
from metadata_assets.sources.dbt.locations.base import UNREADABLE, Location
from metadata_assets.sources.dbt.locations.cloud import DbtCloud
from metadata_assets.sources.dbt.locations.folders import StoreFolders
from metadata_assets.sources.dbt.locations.gcs import GcsStore
from metadata_assets.sources.dbt.locations.paths import NamedPaths
from metadata_assets.sources.dbt.locations.s3 import S3Store
from metadata_assets.sources.dbt.lookup import Lookup
from metadata_assets.sources.dbt.mapping.view import DBT
from metadata_assets.sources.dbt.project import load_project
from metadata_assets.sources.dbt.stream import ProjectStream

OptionsT = TypeVar("OptionsT", bound=DbtOptions)


class _ArtifactSource(Source[OptionsT]):
    kind = "dbt"

    def __init__(self, config: OptionsT, datahub_api: DataHubApi | None = None) -> None:
        super().__init__(config, datahub_api)
        if config.skip_missing_upstreams_in_lineage and not datahub_api:
            raise RecipeError(
                "skip_missing_upstreams_in_lineage has to ask DataHub what exists. Use a "
                "datahub-rest sink, or add a top-level datahub_api section."
            )

    @abstractmethod
    def location(self) -> Location:
        """A new one each time, so that no temporary credential outlives a run."""

    def identity(self) -> str:
        config = self.config
        labels = ", ".join(filter(None, [config.platform_instance, config.target_platform]))
        return self.location().address + (f" ({labels})" if labels else "")

    def streams(self) -> Sequence[Stream]:
        return [ProjectStream(self.config, self.location, self.datahub_api)]

    def check(self, report: Report) -> None:
        location = self.location()
        with location.resources:
            for files in location.find(report, known=()):
                try:
                    project = load_project(files)
                except IngestError as error:
                    report.fail(UNREADABLE, str(error))
                else:
                    report.note(
                        files.manifest.name,
                        f"{len(project.nodes):,} nodes from dbt {project.metadata.dbt_version}, "
                        f"{len(project.tables):,} in a catalog, "
                        f"{len(project.executions):,} with results",
                    )
        asks_datahub = self.config.skip_missing_upstreams_in_lineage or self.config.ingest_contracts
        if self.datahub_api and asks_datahub:
            with closing(Lookup(self.datahub_api)) as lookup:
                lookup.missing([dataset_urn(DBT, "any")])
            report.note(public_url(self.datahub_api.server), "says which datasets it has")

    @property
    def merges(self) -> bool:
        return self.config.write_semantics == "PATCH"

    @property
    def borrows(self) -> Callable[[str], bool] | None:
        return _is_warehouse_table if self.config.incremental_lineage else None


class DbtSource(_ArtifactSource[DbtConfig]):
    config_type = DbtConfig

    def location(self) -> Location:
        config = self.config
        if config.config_source:
            return _location_of(config.config_source)
        return NamedPaths(
            config.manifest_path or "",
            config.catalog_path,
            config.sources_path,
            config.run_results_paths,
            aws=config.aws_connection,
            gcs=config.gcs_connection,
        )


class DbtCloudSource(_ArtifactSource[DbtCloudConfig]):
    config_type = DbtCloudConfig

    def location(self) -> Location:
        config = self.config
        return DbtCloud(
            config.access_url,
            config.token,
            config.account_id,
            config.project_id,
            config.job_id,
            config.run_id,
            config.auto_discovery,
        )


def _is_warehouse_table(urn: str) -> bool:
    key = dataset_key(urn)
    return key is not None and key.platform != DBT


def _location_of(block: blocks.ConfigSource) -> Location:
    match block:
        case blocks.LocalBlock():
            return NamedPaths(
                block.dbt_manifest_file_path,
                block.dbt_catalog_file_path,
                block.dbt_sources_file_path,
                list(filter(None, [block.dbt_run_results_file_path])),
            )
        case blocks.HttpBlock():
            return NamedPaths(
                block.dbt_manifest_http_path,
                block.dbt_catalog_http_path,
                block.dbt_sources_http_path,
                list(filter(None, [block.dbt_run_results_http_path])),
                http=block,
            )
        case blocks.CloudBlock():
            return DbtCloud(
                block.dbt_cloud_url,
                block.dbt_cloud_auth_token,
                block.dbt_cloud_account_id,
                block.dbt_cloud_project_id,
                block.dbt_cloud_job_id,
            )
        case blocks.S3Block():
            connection = block.dbt_security_config.as_aws_connection()
            return StoreFolders(S3Store(connection), block.dbt_prefix_config)
        case blocks.GcsBlock():
            return StoreFolders(GcsStore(block.dbt_security_config), block.dbt_prefix_config)
        case blocks.AzureBlock():
            return StoreFolders(AzureStore(block.dbt_security_config), block.dbt_prefix_config)
