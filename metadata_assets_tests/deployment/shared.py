"""The settings with which several machines share one state and one log."""

import secrets


def shared_settings(postgres_server, s3_server):
    """An empty database and an empty bucket."""
    database = f"state_{secrets.token_hex(4)}"
    postgres_server.administer(f"CREATE DATABASE {database}")
    return {
        "METADATA_ASSETS_STATE_URL": postgres_server.url(database),
        "METADATA_ASSETS_LOG_URL": f"s3://{s3_server.new_bucket()}/logs",
        "AWS_ENDPOINT_URL_S3": s3_server.url,
        "AWS_DEFAULT_REGION": s3_server.region,
    }
