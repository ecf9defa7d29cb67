"""Working out which system a pipeline reads."""

from collections.abc import Iterator
from functools import cached_property

from metadata_assets.common.report import Report
from metadata_assets.sources.lakeflow.bundle import section
from metadata_assets.sources.lakeflow.config import ConnectionOverride, LakeflowConfig
from metadata_assets.sources.lakeflow.lookups import Lookups
from metadata_assets.sources.lakeflow.objects import ConnectorObjectSpec
from metadata_assets.sources.lakeflow.parsing import DefinitionError, ParsedPipeline
from metadata_assets.sources.lakeflow.platforms import (
    DATABRICKS,
    UNKNOWN,
    Origin,
    Platform,
    platform_of,
)
from metadata_assets.sources.lakeflow.references import REFERENCE, advice


class Origins:
    """`source_type` is the workspace's own word for the source. A file's is never trusted."""

    def __init__(
        self,
        pipeline: ParsedPipeline,
        source_type: str | None,
        config: LakeflowConfig,
        lookups: Lookups,
        report: Report,
    ) -> None:
        self._pipeline = pipeline
        self._source_type = source_type
        self._config = config
        self._lookups = lookups
        self._report = report
        self._by_catalog: dict[str, Origin] = {}
        definition = pipeline.definition
        gateway_id = definition.ingestion_gateway_id
        self.gateway = (lookups.gateway(gateway_id) if gateway_id else None) or {}
        through_gateway = section(self.gateway, "gateway_definition").get("connection_name")
        self.connection_name = definition.connection_name or str(through_gateway or "") or None
        self._override = config.override_for(self.connection_name, gateway_id)

    @cached_property
    def platform(self) -> Platform | None:
        """The connection's. A pipeline that reads foreign catalogs has one for each instead."""
        if self._pipeline.definition.ingest_from_uc_foreign_catalog:
            return None
        return next(filter(None, map(platform_of, self._evidence())), None)

    def check(self) -> None:
        """The rule that depends on the platform."""
        definition = self._pipeline.definition
        is_other = self.platform.name != "netsuite" if self.platform else not self.connection_name
        if definition.netsuite_jar_path and (is_other or definition.ingestion_gateway_id):
            raise DefinitionError(
                f"{self._pipeline.declaration.place}ingestion_definition.netsuite_jar_path: "
                "only a NetSuite connection takes this. Remove it."
            )

    def of(self, catalog: str | None) -> Origin:
        if not (self._pipeline.definition.ingest_from_uc_foreign_catalog and catalog):
            return self._connection
        if catalog not in self._by_catalog:
            self._by_catalog[catalog] = self._foreign_catalog(catalog)
        return self._by_catalog[catalog]

    def _evidence(self) -> Iterator[str | None]:
        """Words for the platform, the most trusted first."""
        yield self._override.platform
        if self.connection_name and "${" not in self.connection_name:
            yield self._lookups.connection_type(self.connection_name)
        yield self._source_type
        definition = self._pipeline.definition
        for source in definition.source_configurations:
            yield "postgres" if source.catalog and source.catalog.postgres else None
            yield "google_ads" if source.google_ads_config else None
        configurations = [definition.table_configuration]
        for item in self._pipeline.objects.values():
            spec = item.spec
            configurations.append(spec.table_configuration)
            if not isinstance(spec, ConnectorObjectSpec):
                yield "workday"
            elif spec.connector_options:
                yield spec.connector_options.connector
        if any(c and c.salesforce_include_formula_fields for c in configurations):
            yield "salesforce"
        yield "netsuite" if definition.netsuite_jar_path else None

    @cached_property
    def _connection(self) -> Origin:
        override = self._override
        env = override.env or self._config.env
        if self.platform:
            return Origin(self.platform, env, override, override.database)
        definition = self._pipeline.definition
        key = self.connection_name or definition.ingestion_gateway_id or UNKNOWN
        option = f"set connections.{key}.platform"
        if reference := REFERENCE.search(key):
            option = f"{advice(reference[1])} Then set connections.<its value>.platform"
            key = reference[1]
        claimed = definition.source_type or section(self.gateway, "gateway_definition").get(
            "source_type"
        )
        if suggested := platform_of(claimed):
            option += f" (source_type, which is ignored on input, suggests {suggested.name})"
        self._report.warn(
            f"The source's platform is unknown, so its tables are on the platform '{UNKNOWN}'",
            f"{self._pipeline.declaration.name}: {option}",
        )
        # The connection's name keeps the like-named tables of two unknown systems apart.
        apart = override.model_copy(update={"platform_instance": override.platform_instance or key})
        return Origin(Platform(UNKNOWN), env, apart, override.database, is_stand_in=True)

    def _foreign_catalog(self, name: str) -> Origin:
        catalog = self._lookups.foreign_catalog(name) or {}
        connection = str(catalog.get("connection_name") or "")
        override = self._config.override_for(name, connection)
        platform = platform_of(
            override.platform or (connection and self._lookups.connection_type(connection))
        )
        missing = "platform"
        if platform:
            stated = section(catalog, "options").get(platform.database_option)
            database = override.database or str(stated or "")
            if (database and "${" not in database) or platform.name_parts < 3:
                return Origin(platform, override.env or self._config.env, override, database)
            missing = "database"
        self._report.warn(
            "The system behind a foreign catalog is unknown, so lineage starts at the catalog",
            f"{self._pipeline.declaration.name}: set connections.{name}.{missing}",
        )
        in_workspace = ConnectionOverride(
            platform_instance=self._config.platform_instance, convert_column_urns_to_lowercase=False
        )
        platform = Platform(DATABRICKS, lower_case=True)
        return Origin(platform, self._config.env, in_workspace, is_stand_in=True)
