"""Options of the `datahub-kafka` sink."""

from typing import Any

from pydantic import Field

from metadata_assets.common.kafka import KafkaCluster
from metadata_assets.common.options import Options
from metadata_assets.sinks.datahub.config import RestSinkConfig


class ProducerConnection(KafkaCluster):
    producer_config: dict[str, Any] = Field(
        {}, description="Settings for librdkafka's producer, such as TLS and SASL."
    )


class TopicRoutes(Options):
    ignored_options = frozenset({"MetadataChangeEvent"})

    proposals: str = Field(
        "MetadataChangeProposal_v1",
        alias="MetadataChangeProposal",
        description="The topic from which DataHub takes proposals.",
    )


class KafkaSinkConfig(Options):
    # `topic` is the old name of the route for MetadataChangeEvent, which we never send.
    ignored_options = frozenset({"max_queue_full_block_seconds", "topic"})

    connection: ProducerConnection = Field(
        default_factory=ProducerConnection, description="The destination's Kafka and registry."
    )
    topic_routes: TopicRoutes = Field(TopicRoutes(), description="Topic names, if changed.")
    rest_fallback: RestSinkConfig | None = Field(
        None,
        description="The destination's REST address, for `verify` and for what Kafka cannot carry.",
    )
