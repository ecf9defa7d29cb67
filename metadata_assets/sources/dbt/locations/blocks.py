"""Where artifacts are: OpenMetadata's `dbtConfigSource` block, one kind for each location."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    SecretStr,
    Tag,
    model_validator,
)
from pydantic.alias_generators import to_camel

from metadata_assets.common.http import BaseUrl
from metadata_assets.common.options import InputPath, OneOrMany, Options
from metadata_assets.sources.dbt.locations.connections import AwsConnection, AwsRole


class Block(Options):
    """A section in OpenMetadata's spelling. Its UI saves unused fields as empty text."""

    model_config = ConfigDict(alias_generator=to_camel)

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, section: Any) -> Any:
        if not isinstance(section, dict):
            return section
        return {key: value for key, value in section.items() if value != ""}


class LocalBlock(Block):
    dbt_config_type: Literal["local"] = Field("local", description="Local files.")
    dbt_manifest_file_path: InputPath = Field(description="`manifest.json`.")
    dbt_catalog_file_path: InputPath | None = Field(None, description="`catalog.json`.")
    dbt_run_results_file_path: InputPath | None = Field(None, description="`run_results.json`.")
    dbt_sources_file_path: InputPath | None = Field(None, description="`sources.json`.")


class Certificates(Block):
    """Each is PEM text, or the path of a PEM file."""

    ca_certificate: SecretStr | None = Field(None, description="The authority to trust.")
    ssl_certificate: SecretStr | None = Field(None, description="The client's certificate.")
    ssl_key: SecretStr | None = Field(None, description="The client's key.")


class HttpBlock(Block):
    dbt_config_type: Literal["http"] = Field("http", description="A file server.")
    dbt_manifest_http_path: BaseUrl = Field(description="`manifest.json`.")
    dbt_catalog_http_path: BaseUrl | None = Field(None, description="`catalog.json`.")
    dbt_run_results_http_path: BaseUrl | None = Field(None, description="`run_results.json`.")
    dbt_sources_http_path: BaseUrl | None = Field(None, description="`sources.json`.")
    dbt_http_headers: dict[str, SecretStr] = Field({}, description="Sent with each request.")
    dbt_verify_ssl: Literal["no-ssl", "ignore", "validate"] = Field(
        "no-ssl", alias="dbtVerifySSL", description="Only `ignore` turns verification off."
    )
    dbt_ssl_config: Certificates = Field(
        Certificates(), alias="dbtSSLConfig", description="TLS certificates."
    )


class CloudBlock(Block):
    dbt_config_type: Literal["cloud"] = Field("cloud", description="dbt Cloud.")
    dbt_cloud_url: BaseUrl = Field(description="The address of the UI.")
    dbt_cloud_auth_token: SecretStr = Field(description="Reads runs and their artifacts.")
    dbt_cloud_account_id: int = Field(description="The account's number.")
    dbt_cloud_project_id: int | None = Field(None, description="Read only this project's runs.")
    dbt_cloud_job_id: int | None = Field(None, description="Read only this job's runs.")


class Prefix(Block):
    dbt_bucket_name: str | None = Field(None, description="Without it, every bucket is scanned.")
    dbt_object_prefix: str = Field("", description="The folder that holds the projects.")


class StoreBlock(Block):
    dbt_prefix_config: Prefix = Field(Prefix(), description="Where to look.")


class AwsCredentials(Block):
    ignored_options = frozenset({"enabled"})

    aws_access_key_id: str | None = Field(None, description="The access key's id.")
    aws_secret_access_key: SecretStr | None = Field(None, description="Its secret.")
    aws_session_token: SecretStr | None = Field(None, description="For temporary keys.")
    aws_region: str | None = Field(None, description="The region.")
    end_point_url: BaseUrl | None = Field(
        None, alias="endPointURL", description="For a store other than AWS."
    )
    profile_name: str | None = Field(None, description="A named profile.")
    assume_role_arn: str | None = Field(None, description="A role to assume.")
    assume_role_session_name: str = Field("OpenMetadataSession", description="Names the session.")
    assume_role_source_identity: str | None = Field(None, description="Who is assuming it.")

    def as_aws_connection(self) -> AwsConnection:
        role = AwsRole(
            role_arn=self.assume_role_arn or "",
            session_name=self.assume_role_session_name,
            source_identity=self.assume_role_source_identity,
        )
        return AwsConnection(
            aws_access_key_id=self.aws_access_key_id,
            aws_secret_access_key=self.aws_secret_access_key,
            aws_session_token=self.aws_session_token,
            aws_profile=self.profile_name,
            aws_role=[role] if role.role_arn else [],
            aws_region=self.aws_region,
            aws_endpoint_url=self.end_point_url,
        )


class S3Block(StoreBlock):
    dbt_config_type: Literal["s3"] = Field("s3", description="S3, or a store like it.")
    dbt_security_config: AwsCredentials = Field(AwsCredentials(), description="Credentials.")


class GcpConfig(Block):
    """A key file's `path`, a key's fields, an external account, or none for the default."""

    ignored_options = frozenset(
        {"type", "externalType", "authUri", "authProviderX509CertUrl", "clientX509CertUrl"}
    )

    path: InputPath | None = Field(None, description="A credentials file.")
    project_id: Annotated[list[str], OneOrMany] = Field([], description="Whose buckets to scan.")
    private_key: SecretStr | None = Field(None, description="A service account's key, as PEM.")
    private_key_id: str | None = Field(None, description="The key's id.")
    client_email: str | None = Field(None, description="The service account.")
    client_id: str | None = Field(None, description="Its id.")
    token_uri: BaseUrl = Field("https://oauth2.googleapis.com/token", description="Issues tokens.")
    audience: str | None = Field(None, description="An external account's identity pool.")
    subject_token_type: str | None = Field(None, description="The kind of token it presents.")
    token_url: BaseUrl = Field(
        "https://sts.googleapis.com/v1/token", alias="tokenURL", description="Exchanges it."
    )
    credential_source: dict[str, Any] = Field({}, description="Where that token comes from.")

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.private_key) != bool(self.client_email):
            raise ValueError("a service account needs both privateKey and clientEmail.")
        return self


def _key_file(config: object) -> object:
    return {"path": config} if isinstance(config, str) else config


class Impersonation(Block):
    impersonate_service_account: str | None = Field(None, description="The account to act as.")
    lifetime: int = Field(3600, description="Seconds for which its token lasts.")


class GcpCredentials(Block):
    renamed_options = {"gcsConfig": "gcpConfig"}

    gcp_config: Annotated[GcpConfig, BeforeValidator(_key_file)] = Field(
        GcpConfig(), description="Who we are."
    )
    gcp_impersonate_service_account: Impersonation = Field(
        Impersonation(), description="Whom we act as."
    )


class GcsBlock(StoreBlock):
    dbt_config_type: Literal["gcs"] = Field("gcs", description="Google Cloud Storage.")
    dbt_security_config: GcpCredentials = Field(GcpCredentials(), description="Credentials.")


class AzureCredentials(Block):
    """Without a secret or a connection string, the Azure SDK's default identity is used."""

    ignored_options = frozenset({"vaultName", "scopes"})

    account_name: str | None = Field(None, description="The storage account.")
    tenant_id: str | None = Field(None, description="The service principal's tenant.")
    client_id: str | None = Field(None, description="Its id.")
    client_secret: SecretStr | None = Field(None, description="Its secret.")
    connection_string: SecretStr | None = Field(
        None, description="Instead of the above: an account key or SAS, and any endpoint."
    )

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not (self.connection_string or (self.account_name or "").isalnum()):
            raise ValueError("give accountName, in letters and digits, or connectionString.")
        if self.client_secret and not (self.tenant_id and self.client_id):
            raise ValueError("clientSecret needs tenantId and clientId. Add them.")
        return self


class AzureBlock(StoreBlock):
    dbt_config_type: Literal["azure"] = Field("azure", description="Azure Blob Storage.")
    dbt_security_config: AzureCredentials = Field(description="Credentials.")


# Older workflow files have no `dbtConfigType`.
_TELLTALE_KEYS = {
    "dbtManifestFilePath": "local",
    "dbtManifestHttpPath": "http",
    "dbtCloudAccountId": "cloud",
    "awsRegion": "s3",
    "gcpConfig": "gcs",
    "gcsConfig": "gcs",
    "accountName": "azure",
}


def _block_type(block: Any) -> str | None:
    if not isinstance(block, dict):
        return getattr(block, "dbt_config_type", None)
    security = block.get("dbtSecurityConfig")
    keys = [*block, *(security if isinstance(security, dict) else ())]
    guess = next((_TELLTALE_KEYS[key] for key in keys if key in _TELLTALE_KEYS), None)
    return str(block.get("dbtConfigType") or guess)


ConfigSource = Annotated[
    Annotated[LocalBlock, Tag("local")]
    | Annotated[HttpBlock, Tag("http")]
    | Annotated[CloudBlock, Tag("cloud")]
    | Annotated[S3Block, Tag("s3")]
    | Annotated[GcsBlock, Tag("gcs")]
    | Annotated[AzureBlock, Tag("azure")],
    Discriminator(
        _block_type,
        custom_error_type="option",
        custom_error_message="set dbtConfigType to local, http, s3, gcs, azure or cloud.",
    ),
]
