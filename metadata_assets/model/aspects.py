"""Typed aspects that several packages write or read. They encode as Pegasus JSON."""

from typing import Any, ClassVar

import msgspec
from msgspec import field

from metadata_assets.model.batch import Proposal

_encode = msgspec.json.Encoder().encode


class Record(msgspec.Struct, rename="camel", omit_defaults=True):
    """A Pegasus record. Decoding ignores the fields that it does not declare."""


class Aspect(Record):
    aspect_name: ClassVar[str]

    def of(self, urn: str) -> Proposal:
        return Proposal(urn, self.aspect_name, _encode(self).decode())


class AuditStamp(Record):
    time: int
    actor: str


def no_stamp() -> AuditStamp:
    """The stamp for a required field. The clock would make every run look like a change."""
    return AuditStamp(0, "urn:li:corpuser:unknown")


class Status(Aspect):
    aspect_name = "status"
    removed: bool


class SubTypes(Aspect):
    aspect_name = "subTypes"
    type_names: list[str]


class DataPlatformInstance(Aspect):
    aspect_name = "dataPlatformInstance"
    platform: str
    instance: str | None = None


class Container(Aspect):
    aspect_name = "container"
    container: str


class BrowsePathEntry(Record):
    id: str
    urn: str | None = None


class BrowsePathsV2(Aspect):
    aspect_name = "browsePathsV2"
    path: list[BrowsePathEntry]


class DatasetProperties(Aspect):
    aspect_name = "datasetProperties"
    name: str | None = None
    qualified_name: str | None = None
    description: str | None = None
    external_url: str | None = None
    custom_properties: dict[str, str] = field(default_factory=dict)
    tags: list[str] = field(default_factory=list)


class ViewProperties(Aspect):
    aspect_name = "viewProperties"
    materialized: bool
    view_logic: str
    view_language: str
    formatted_view_logic: str | None = None


class TagAssociation(Record):
    tag: str


class GlobalTags(Aspect):
    aspect_name = "globalTags"
    tags: list[TagAssociation]


class TermAssociation(Record):
    urn: str


class GlossaryTerms(Aspect):
    aspect_name = "glossaryTerms"
    terms: list[TermAssociation]
    audit_stamp: AuditStamp = field(default_factory=no_stamp)


class OwnershipSource(Record):
    type: str
    url: str | None = None


class Owner(Record):
    owner: str
    type: str
    type_urn: str | None = None
    source: OwnershipSource | None = None


class Ownership(Aspect):
    aspect_name = "ownership"
    owners: list[Owner]


class Domains(Aspect):
    aspect_name = "domains"
    domains: list[str]


class FieldType(Record):
    type: dict[str, Any]

    @classmethod
    def named(cls, name: str, **attributes: object) -> "FieldType":
        """`name` is a member of DataHub's type union without its suffix, such as `String`."""
        return cls({f"com.linkedin.schema.{name}Type": attributes})


class SchemaField(Record):
    field_path: str
    type: FieldType
    native_data_type: str
    nullable: bool = False
    recursive: bool = False
    description: str | None = None
    is_part_of_key: bool = False
    global_tags: GlobalTags | None = None
    glossary_terms: GlossaryTerms | None = None
    json_props: str | None = None


class SchemaMetadata(Aspect):
    aspect_name = "schemaMetadata"
    schema_name: str
    platform: str
    version: int
    hash: str
    platform_schema: dict[str, Any]
    fields: list[SchemaField]
    primary_keys: list[str] | None = None


class Upstream(Record):
    dataset: str
    type: str
    audit_stamp: AuditStamp = field(default_factory=no_stamp)


class FineGrainedLineage(Record):
    upstream_type: str
    downstream_type: str
    upstreams: list[str] = field(default_factory=list)
    downstreams: list[str] = field(default_factory=list)
    transform_operation: str | None = None
    confidence_score: float = 1.0


class UpstreamLineage(Aspect):
    aspect_name = "upstreamLineage"
    upstreams: list[Upstream]
    fine_grained_lineages: list[FineGrainedLineage] | None = None


_decode_status = msgspec.json.Decoder(Status).decode


def is_removal(status: str | bytes | None) -> bool:
    """Whether this value of `status` soft-deletes its entity."""
    try:
        return _decode_status(status or "").removed
    except (msgspec.DecodeError, RecursionError):
        return False
