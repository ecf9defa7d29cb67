"""From tenants, namespaces and topics to aspects."""

import hashlib
from collections.abc import Iterator
from functools import lru_cache

from metadata_assets.common.report import Report
from metadata_assets.model import urns
from metadata_assets.model.aspects import (
    Aspect,
    BrowsePathEntry,
    BrowsePathsV2,
    Container,
    DataPlatformInstance,
    DatasetProperties,
    Domains,
    SchemaMetadata,
    Status,
    SubTypes,
)
from metadata_assets.model.batch import Proposal
from metadata_assets.sources.pulsar.admin import Schema
from metadata_assets.sources.pulsar.cluster import Details
from metadata_assets.sources.pulsar.config import PulsarConfig
from metadata_assets.sources.pulsar.schemas.conversion import Converted, convert
from metadata_assets.sources.pulsar.topics import Topic, tenant_of

PLATFORM = "pulsar"
PLATFORM_URN = urns.platform_urn(PLATFORM)
SCHEMAS_CACHED = 256
UNNAMED = "null"  # DataHub's name for a schema that has none

_KAFKA_SCHEMA = "com.linkedin.schema.KafkaSchema"


class ContainerProperties(Aspect):
    aspect_name = "containerProperties"
    name: str
    qualified_name: str
    env: str
    custom_properties: dict[str, str]


class BrowsePaths(Aspect):
    aspect_name = "browsePaths"
    paths: list[str]


def dataset_urn(config: PulsarConfig, topic: Topic) -> str:
    return urns.dataset_urn(PLATFORM, topic.name, config.env, config.platform_instance)


def topic_of(config: PulsarConfig, urn: str) -> Topic | None:
    """None unless this recipe, as it is now, would give a topic that URN."""
    key = urns.dataset_key(urn)
    prefix = f"{config.platform_instance}." if config.platform_instance else ""
    topic = Topic.parse(key.name.removeprefix(prefix)) if key else None
    return topic if topic and dataset_urn(config, topic) == urn else None


class Mapper:
    def __init__(self, config: PulsarConfig, report: Report) -> None:
        self._config = config
        self._report = report
        self._convert = lru_cache(SCHEMAS_CACHED)(convert)
        self._placement = lru_cache(maxsize=1)(self._place_in)
        instance = config.platform_instance
        self._instance_urn = urns.platform_instance_urn(PLATFORM, instance) if instance else None

    def container_urn(self, name: str) -> str:
        """`name` is a tenant, or tenant/namespace."""
        return urns.simple_urn("container", urns.guid(self._container_key(name)))

    def container(self, name: str) -> Iterator[Proposal]:
        tenant, _, namespace = name.partition("/")
        aspects = [
            Status(removed=False),
            ContainerProperties(
                namespace or tenant, name, self._config.env, self._container_key(name)
            ),
            SubTypes(["Namespace" if namespace else "Tenant"]),
            DataPlatformInstance(PLATFORM_URN, self._instance_urn),
            *self._place_in(tenant if namespace else None),
        ]
        urn = self.container_urn(name)
        return (aspect.of(urn) for aspect in aspects)

    def listed(self, topic: Topic) -> Iterator[Aspect]:
        """What a topic's name alone says."""
        config = self._config
        yield Status(removed=False)
        yield SubTypes(["Topic"])
        yield from self._placement(topic.namespace)
        folders = (config.env.lower(), PLATFORM, config.platform_instance, topic.namespace)
        yield BrowsePaths([f"/{'/'.join(filter(None, folders))}/{topic.local_name}"])
        if self._instance_urn:
            yield DataPlatformInstance(PLATFORM_URN, self._instance_urn)
        if domains := [name for name, topics in config.domain.items() if topics.allows(topic.name)]:
            yield Domains([urns.simple_urn("domain", domains[-1])])

    def detailed(self, topic: Topic, details: Details, *, had_schema: bool) -> Iterator[Aspect]:
        schema, description = details.schema, None
        properties: dict[str, str] = {}
        if schema:
            # Brokers keep properties in a hash map, whose order is no change.
            properties = {
                k: v for k, v in sorted((schema.properties or {}).items()) if v is not None
            }
            converted = self._converted(topic, schema, properties)
            description = converted.description
            properties |= {"schema_version": str(schema.version), "schema_type": schema.type}
            yield _schema_metadata(schema, converted)
        elif had_schema:
            nothing = {_KAFKA_SCHEMA: {"documentSchema": ""}}
            yield SchemaMetadata(UNNAMED, PLATFORM_URN, 0, "", nothing, fields=[])
        properties["partitioned"] = str(topic.partitioned).lower()
        if details.partitions is not None:
            properties["partitions"] = str(details.partitions)
        yield DatasetProperties(
            topic.local_name, topic.name, description, custom_properties=properties
        )

    def _converted(self, topic: Topic, schema: Schema, properties: dict[str, str]) -> Converted:
        sides = (properties.get(f"{side}.schema.type", "BYTES") for side in ("key", "value"))
        converted = self._convert(schema.type, schema.data or "", *sides)
        if converted.problem:
            message = "A schema was published with its text, but without all its fields"
            self._report.warn(message, f"{topic.name}: {converted.problem}")
        return converted

    def _container_key(self, name: str) -> dict[str, str]:
        tenant, _, namespace = name.partition("/")
        key = {
            "platform": PLATFORM,
            "instance": self._config.platform_instance,
            "env": self._config.env,
            "tenant": tenant,
            "namespace": namespace,
        }
        return {part: value for part, value in key.items() if value}

    def _place_in(self, parent: str | None) -> list[Aspect]:
        names = dict.fromkeys((tenant_of(parent), parent)) if parent else ()
        parents = [self.container_urn(name) for name in names]
        path = [BrowsePathEntry(urn, urn) for urn in (self._instance_urn, *parents) if urn]
        return [*map(Container, parents[-1:]), BrowsePathsV2(path)]


def _schema_metadata(schema: Schema, converted: Converted) -> SchemaMetadata:
    data = schema.data or ""
    return SchemaMetadata(
        schema_name=converted.name or UNNAMED,
        platform=PLATFORM_URN,
        version=schema.version,
        hash=hashlib.md5(data.encode(), usedforsecurity=False).hexdigest(),
        platform_schema={
            _KAFKA_SCHEMA: {"documentSchema": data, "documentSchemaType": schema.type}
        },
        fields=converted.fields,
    )
