"""What a table, topic or pipeline should look like, going by the log alone."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from metadata_assets.model import urns
from metadata_assets.model.aspects import (
    Domains,
    GlobalTags,
    GlossaryTerms,
    Ownership,
    SchemaField,
    SubTypes,
    ViewProperties,
)
from metadata_assets.model.field_paths import plain_path
from metadata_assets.sinks.openmetadata import shapes
from metadata_assets.sinks.openmetadata.client import Json
from metadata_assets.sinks.openmetadata.fields import column_shape, topic_field_shape
from metadata_assets.sinks.openmetadata.graph import Graph
from metadata_assets.sinks.openmetadata.links import JOBS, is_dbt
from metadata_assets.sinks.openmetadata.names import MAX_FIELD_NAME, MAX_NAME, entity_name
from metadata_assets.sinks.openmetadata.places import PIPELINE, TABLE, Place

_TABLE_TYPES = {"View": "View", "Materialized View": "MaterializedView", "Table": "Regular"}
_SCHEMA_TYPES = {"AVRO": "Avro", "JSON": "JSON", "PROTOBUF": "Protobuf"}
_OF_KEY = "[key=True]"  # in the path of a field of a message's key


class Mention(NamedTuple):
    """A DataHub URN, or something that `meta.openmetadata` names and that must exist already."""

    # A role is the warehouse's owner of a table, who seldom has an account in OpenMetadata.
    kind: Literal["urn", "tag", "tier", "term", "owner", "role", "domain"]
    name: str

    @property
    def is_tag(self) -> bool:
        return self.kind == "tag" or urns.entity_type(self.name) == "tag"


@dataclass
class Annotations:
    """What is said of an entity, or of one of its fields."""

    values: Json = field(default_factory=dict)  # description, displayName and the like
    labels: list[Mention] = field(default_factory=list)
    owners: list[Mention] = field(default_factory=list)

    def say(self, **values: object) -> None:
        self.values |= {key: value for key, value in values.items() if value}

    def mentioned_urns(self) -> Iterator[str]:
        return (m.name for m in (*self.labels, *self.owners) if m.kind == "urn")


@dataclass
class Wanted(Annotations):
    is_gone: bool = False
    is_described: bool = True  # as opposed to only mentioned in lineage
    may_overrule: bool = True  # a dbt source describes a table that someone else builds
    domains: list[Mention] = field(default_factory=list)
    extension: Json = field(default_factory=dict)
    message_schema: Json = field(default_factory=dict)
    structure: dict[str, Json] | None = None  # each field's type by dotted path, if known
    fields: dict[str, Annotations] = field(default_factory=dict)

    def about(self, path: str) -> Annotations:
        return self.fields.setdefault(path.casefold(), Annotations())

    def mentioned_urns(self) -> Iterator[str]:
        yield from super().mentioned_urns()
        for said in self.fields.values():
            yield from said.mentioned_urns()
        yield from (mention.name for mention in self.domains if mention.kind == "urn")


def wanted_asset(graph: Graph, urn: str, place: Place) -> Wanted:
    if graph.is_gone(urn):
        return Wanted(is_gone=True)
    return _pipeline(graph, urn) if place.kind is PIPELINE else _dataset(graph, urn, place)


def task_name(job: str) -> str:
    return entity_name(urns.unescape(urns.components(job)[-1]))


def _dataset(graph: Graph, home: str, place: Place) -> Wanted:
    """Later members have the last word, and what people edited in DataHub comes after all."""
    members = [urn for urn in graph.members(home) if not graph.is_removed(urn)]
    wanted = Wanted(is_described=any(map(graph.is_described, members)))
    for urn in members:
        properties = graph.get(urn, shapes.Properties) or shapes.Properties()
        wanted.say(description=properties.description)
        annotate(wanted, graph, urn)
        wanted.domains = _domains(graph, urn) or wanted.domains
        if schema := graph.get(urn, shapes.Schema):
            structure = _annotate_fields(wanted, schema, place)
            if urn == home or not graph.get(home, shapes.Schema):
                wanted.structure = structure
        if is_dbt(urn):
            wanted.may_overrule = graph.node_type(urn) != "source"
            _add_meta(wanted, properties.custom_properties)
        else:
            wanted.say(sourceUrl=properties.external_url)
    for urn in members:
        edited = graph.get(urn, shapes.EditedProperties) or shapes.Properties()
        wanted.say(description=edited.description, displayName=edited.name)
        edited_schema = graph.get(urn, shapes.EditedSchema) or shapes.EditedSchema()
        for info in edited_schema.editable_schema_field_info:
            _annotate_field(wanted.about(_path(info.field_path, place)), info)
    if place.kind is TABLE:
        _add_table_facts(wanted, graph, members)
    else:
        _add_topic_facts(wanted, graph, home)
    return wanted


def _add_table_facts(wanted: Wanted, graph: Graph, members: list[str]) -> None:
    for urn in members:
        if is_dbt(urn):
            if graph.custom_properties(urn).get("materialization") == "view":
                wanted.values.setdefault("tableType", "View")
            continue
        for sub_type in (graph.get(urn, SubTypes) or SubTypes([])).type_names:
            wanted.say(tableType=_TABLE_TYPES.get(sub_type))
        if view := graph.get(urn, ViewProperties):
            wanted.say(schemaDefinition=view.view_logic)


def _add_topic_facts(wanted: Wanted, graph: Graph, urn: str) -> None:
    properties = {key.lower(): value for key, value in graph.custom_properties(urn).items()}
    partitions = properties.get("partitions", "")
    wanted.say(partitions=max(int(partitions), 1) if partitions.isdecimal() else 1)
    for native in (graph.get(urn, shapes.Schema) or shapes.Schema()).platform_schema.values():
        if text := native.get("documentSchema") or native.get("rawSchema"):
            kind = str(native.get("documentSchemaType") or properties.get("schema_type", "AVRO"))
            kind = _SCHEMA_TYPES.get(kind.removesuffix("_NATIVE"), "Other")
            wanted.message_schema = {"schemaText": text, "schemaType": kind}


def _annotate_fields(wanted: Wanted, schema: shapes.Schema, place: Place) -> dict[str, Json]:
    shape = column_shape if place.kind is TABLE else topic_field_shape
    structure: dict[str, Json] = {}
    # A top-level union's branches have no name.
    named = [(_path(f.field_path, place), f) for f in schema.fields if plain_path(f.field_path)]
    in_value = {path for path, found in named if _OF_KEY not in found.field_path}
    for path, schema_field in named:
        is_shadowed = _OF_KEY in schema_field.field_path and path.partition(".")[0] in in_value
        own_path = f"key.{path}" if is_shadowed else path
        structure.setdefault(own_path, shape(schema_field))
        said = wanted.about(own_path)
        _annotate_field(said, schema_field)
        said.labels += _meta_labels(_openmetadata_meta(_as_object(schema_field.json_props)))
    return structure


def _path(datahub_path: str, place: Place) -> str:
    limit = MAX_NAME if place.kind is TABLE else MAX_FIELD_NAME
    return ".".join(entity_name(part, limit) for part in plain_path(datahub_path).split("."))


def _pipeline(graph: Graph, flow: str) -> Wanted:
    wanted = Wanted(domains=_domains(graph, flow))
    _describe(wanted, graph, flow, shapes.FlowInfo, shapes.EditedFlow)
    jobs = [job for job in graph.links(JOBS, flow) if not graph.is_removed(job)]
    followers: dict[str, list[str]] = {job: [] for job in jobs}
    for job in jobs:
        _describe(wanted.about(task_name(job)), graph, job, shapes.JobInfo, shapes.EditedJob)
        for earlier in (graph.get(job, shapes.JobLineage) or shapes.JobLineage()).earlier_jobs:
            followers.get(earlier, []).append(task_name(job))
    wanted.structure = {
        task_name(job): {"downstreamTasks": names} if names else {}
        for job, names in sorted(followers.items())
    }
    return wanted


def _describe(said: Annotations, graph: Graph, urn: str, *aspects: type[shapes.Properties]) -> None:
    for shape in aspects:
        if info := graph.get(urn, shape):
            said.say(
                displayName=info.name, description=info.description, sourceUrl=info.external_url
            )
    annotate(said, graph, urn)


def annotate(said: Annotations, graph: Graph, urn: str) -> None:
    said.labels += _labels(graph.get(urn, GlobalTags), graph.get(urn, GlossaryTerms))
    owners = (graph.get(urn, Ownership) or Ownership([])).owners
    said.owners += [Mention("urn", owner.owner) for owner in owners]


def _annotate_field(said: Annotations, info: SchemaField | shapes.EditedField) -> None:
    said.say(description=info.description)
    said.labels += _labels(info.global_tags, info.glossary_terms)


def _labels(tags: GlobalTags | None, terms: GlossaryTerms | None) -> list[Mention]:
    names = [tag.tag for tag in tags.tags] if tags else []
    names += [term.urn for term in terms.terms] if terms else []
    return [Mention("urn", name) for name in names]


def _domains(graph: Graph, urn: str) -> list[Mention]:
    return [Mention("urn", name) for name in (graph.get(urn, Domains) or Domains([])).domains]


def _add_meta(wanted: Wanted, properties: dict[str, str]) -> None:
    meta = _openmetadata_meta(properties)
    wanted.labels += _meta_labels(meta)
    wanted.owners = [Mention("owner", name) for name in _texts(meta.get("owner"))] or wanted.owners
    if not wanted.owners:
        wanted.owners = [Mention("role", name) for name in _texts(properties.get("catalog_owner"))]
    wanted.domains = [Mention("domain", n) for n in _texts(meta.get("domain"))] or wanted.domains
    wanted.extension |= _as_object(meta.get("customProperties"))


def _meta_labels(meta: Json) -> list[Mention]:
    return [
        *(Mention("tier", name) for name in _texts(meta.get("tier"))),
        *(Mention("tag", name) for name in _texts(meta.get("tags"))),
        *(Mention("term", name) for name in _texts(meta.get("glossary"))),
    ]


def _openmetadata_meta(meta: Json) -> Json:
    return _as_object(meta.get("openmetadata"))


def _as_object(value: Any) -> Json:
    """Meta is whatever people typed, and nested meta arrives as JSON text."""
    try:
        parsed = json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}


def _texts(value: object) -> Iterable[str]:
    return [str(item) for item in (value if isinstance(value, list) else [value]) if item]
