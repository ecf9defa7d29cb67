"""The options of the `lakeflow` source."""

from typing import Any, Self

from pydantic import Field, SecretStr, model_validator

from metadata_assets.common.http import BaseUrl
from metadata_assets.common.options import AllowDeny, Env, InputPath, Options
from metadata_assets.sources.base import SourceConfig


class ConnectionOverride(Options):
    """How another connector names the tables behind one connection."""

    platform: str | None = Field(
        None, description="DataHub's name for the source's platform, such as `mssql`."
    )
    platform_instance: str | None = Field(None, description="The source's platform instance.")
    env: Env | None = Field(None, description="The source's environment. Default: the recipe's.")
    database: str | None = Field(None, description="The database name to put in source URNs.")
    convert_urns_to_lowercase: bool | None = Field(
        None, description="Lower-case table names. Default: as the platform's DataHub connector."
    )
    convert_column_urns_to_lowercase: bool | None = Field(
        None, description="Lower-case column names. Default: as the platform's DataHub connector."
    )


class LakeflowConfig(SourceConfig):
    path: InputPath | None = Field(
        None, description="A JSON or YAML definition, or a bundle's folder."
    )
    target: str | None = Field(None, description="The bundle target. Default: the bundle's own.")
    variables: dict[str, Any] = Field(
        {},
        description="Values for `${var.NAME}`, by NAME, and for any other reference that the "
        "files cannot resolve, by its full path.",
    )
    workspace_url: BaseUrl | None = Field(
        None,
        description="The workspace. Alone, its pipelines are read. With `path`, it supplies "
        "connections, columns and updates, and is where `lakeflow apply` deploys.",
    )
    token: SecretStr | None = Field(None, description="A personal access token.")
    client_id: str | None = Field(None, description="A service principal's OAuth client id.")
    client_secret: SecretStr | None = Field(None, description="Its OAuth secret.")
    timeout_seconds: float = Field(60, gt=0, description="How long to wait for one reply.")
    pipeline_pattern: AllowDeny = Field(AllowDeny(), description="Pipelines to read, by name.")
    connections: dict[str, ConnectionOverride] = Field(
        {},
        description="How source tables are named, by connection name, gateway id or foreign "
        "catalog name.",
    )
    env: Env = Field("PROD", description="The environment of pipelines and tables.")
    platform_instance: str | None = Field(
        None, description="The platform instance of pipelines and of Unity Catalog tables."
    )
    include_column_lineage: bool = Field(True, description="Emit lineage between columns.")
    max_updates: int = Field(
        10,
        ge=0,
        description="How many past updates a pipeline's first read takes. Later reads take "
        "every new one. 0 reads none.",
    )
    pipeline_assets: bool | list[str] = Field(
        False,
        description="Make pipelines Dagster assets that start an update: `true` for all, or a "
        "list of names.",
    )

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if not (self.path or self.workspace_url):
            raise ValueError("give `path` to read files, or `workspace_url` to read a workspace.")
        if not self.path and (self.target or self.variables):
            raise ValueError("`target` and `variables` apply to files. Add `path`, or drop them.")
        credentials = [bool(self.token), bool(self.client_id), bool(self.client_secret)]
        if self.workspace_url and credentials not in ([True, False, False], [False, True, True]):
            raise ValueError("give either `token`, or both `client_id` and `client_secret`.")
        if not self.workspace_url and (any(credentials) or self.pipeline_assets):
            raise ValueError("credentials and `pipeline_assets` need `workspace_url`. Add it.")
        return self

    def override_for(self, *names: str | None) -> ConnectionOverride:
        """The entry for the first of `names` that has one. Unity Catalog ignores letter case."""
        by_name = {name.lower(): override for name, override in self.connections.items()}
        found = (by_name[name.lower()] for name in names if name and name.lower() in by_name)
        return next(found, ConnectionOverride())
