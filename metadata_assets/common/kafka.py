"""How to reach a DataHub's Kafka and schema registry, for the source and the sink alike."""

import os
import re
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from metadata_assets.common.http import BaseUrl
from metadata_assets.common.options import Options

_BROKER = re.compile(r"(\w+://)?([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?")


def _broker_list(bootstrap: str) -> str:
    brokers = [broker.strip() for broker in bootstrap.split(",")]
    if not all(map(_BROKER.fullmatch, brokers)):
        raise ValueError("must be host:port, or several of them separated by commas")
    return ",".join(brokers)


def _built_in_registry() -> str:
    base_path = os.environ.get("DATAHUB_GMS_BASE_PATH", "").rstrip("/")
    built_in = f"http://localhost:8080{base_path}/schema-registry/api"
    return os.environ.get("KAFKA_SCHEMAREGISTRY_URL") or built_in


class KafkaCluster(Options):
    bootstrap: Annotated[str, AfterValidator(_broker_list)] = Field(
        "localhost:9092", description="Brokers as host:port, separated by commas."
    )
    schema_registry_url: BaseUrl = Field(
        default_factory=_built_in_registry,
        validate_default=True,
        description="URL of the schema registry. By default KAFKA_SCHEMAREGISTRY_URL, else the "
        "one built into a DataHub on localhost:8080.",
    )
    schema_registry_config: dict[str, Any] = Field(
        {}, description="Credentials and TLS for the registry, under Confluent's names."
    )
    client_timeout_seconds: float = Field(
        60, gt=0, description="How long a broker or the registry may stay silent."
    )


class KafkaConnection(KafkaCluster):
    consumer_config: dict[str, Any] = Field(
        {}, description="Settings for librdkafka's consumer, such as TLS and SASL."
    )
