"""How to reach a location, in the spelling of DataHub's recipes."""

from typing import Annotated

from pydantic import BeforeValidator, Field, SecretStr

from metadata_assets.common.http import BaseUrl
from metadata_assets.common.options import AllowDeny, OneOrMany, Options


class AwsRole(Options):
    role_arn: str = Field(alias="RoleArn", description="The role to assume.")
    external_id: str | None = Field(None, alias="ExternalId", description="Its external id.")
    session_name: str = Field(
        "metadata-assets", alias="RoleSessionName", description="Names the session."
    )
    source_identity: str | None = Field(
        None, alias="SourceIdentity", description="Who is assuming it."
    )
    duration_seconds: int | None = Field(
        None, alias="DurationSeconds", description="How long the session lasts."
    )


def _role(role: object) -> object:
    return {"RoleArn": role} if isinstance(role, str) else role


class AwsConnection(Options):
    """What is left out comes from the AWS SDK's usual places."""

    ignored_options = frozenset({"aws_retry_mode"})
    refused_options = {
        "aws_proxy": ("{}", "Set HTTPS_PROXY in the environment."),
        "aws_advanced_config": ("{}", "Put these settings in an AWS profile."),
    }

    aws_access_key_id: str | None = Field(None, description="The access key's id.")
    aws_secret_access_key: SecretStr | None = Field(None, description="Its secret.")
    aws_session_token: SecretStr | None = Field(None, description="For temporary keys.")
    aws_profile: str | None = Field(None, description="A named profile.")
    aws_role: Annotated[list[Annotated[AwsRole, BeforeValidator(_role)]], OneOrMany] = Field(
        [], description="Roles to assume, one after another."
    )
    aws_region: str | None = Field(None, description="The region.")
    aws_endpoint_url: BaseUrl | None = Field(None, description="For a store other than AWS.")
    aws_retry_num: int = Field(5, ge=0, description="How often to retry a request.")
    read_timeout: float | None = Field(
        None, gt=0, le=3600, description="Seconds of silence that end a try. Unset, 20."
    )


class HmacKey(Options):
    hmac_access_id: str = Field(description="The key's id.")
    hmac_access_secret: SecretStr = Field(description="Its secret.")


class GcsConnection(Options):
    credential: HmacKey = Field(description="An HMAC key.")
    endpoint_url: BaseUrl = Field("https://storage.googleapis.com", description="The XML API.")

    def as_aws_connection(self) -> AwsConnection:
        return AwsConnection(
            aws_access_key_id=self.credential.hmac_access_id,
            aws_secret_access_key=self.credential.hmac_access_secret,
            aws_region="auto",
            aws_endpoint_url=self.endpoint_url,
        )


class AutoDiscovery(Options):
    enabled: bool = Field(False, description="Read every job of the production environment.")
    require_generate_docs: bool = Field(False, description="Only jobs that generate docs.")
    job_id_pattern: AllowDeny = Field(AllowDeny(), description="Filters jobs by id.")
