"""Tables, topics and pipelines, and the tags, terms and domains that label them."""

from collections.abc import Collection, Iterable
from functools import partial

import msgspec

from metadata_assets.common.groups import groups
from metadata_assets.model import urns
from metadata_assets.sinks.openmetadata.client import Json
from metadata_assets.sinks.openmetadata.fields import held_fields, walk
from metadata_assets.sinks.openmetadata.links import JOBS
from metadata_assets.sinks.openmetadata.merging import Merger
from metadata_assets.sinks.openmetadata.names import child_fqn
from metadata_assets.sinks.openmetadata.notebook import Claims
from metadata_assets.sinks.openmetadata.patches import json_patch
from metadata_assets.sinks.openmetadata.places import PIPELINE, TABLE, TOPIC, Place
from metadata_assets.sinks.openmetadata.session import (
    GROUP_SIZE,
    NO_MATCH,
    Checkpoints,
    Planner,
    Session,
    Step,
    Write,
    deletion,
    restoration,
)
from metadata_assets.sinks.openmetadata.vocabulary import ABSENT, DEFINITIONS
from metadata_assets.sinks.openmetadata.wanted import Annotations, Mention, Wanted, wanted_asset

CREATED = "created"

_PROPERTIES = ("datasetProperties", "editableDatasetProperties", "dataFlowInfo")
_SCHEMA = ("schemaMetadata", "editableSchemaMetadata")
_ASPECTS_BEHIND = {
    "tags": ("globalTags", "glossaryTerms"),
    "owners": ("ownership",),
    "domains": ("domains",),
    "columns": _SCHEMA,
    "messageSchema": _SCHEMA,
    "tasks": ("dataJobInfo",),
}


def sync_definitions(session: Session, wanted: Iterable[str]) -> Checkpoints:
    def plan(urn: str, claims: Claims) -> list[Write]:
        held = session.vocabulary.find(Mention("urn", urn))
        assert held  # a tag, term or domain is created on being looked for
        path = f"/{DEFINITIONS[urns.entity_type(urn)][0]}/{held['id']}"
        if held["id"] == ABSENT:
            return [Write("PUT", path, kind="missing")]
        merged = dict(held)
        said = session.vocabulary.said_of(urn)
        Merger(session, urn, claims, may_overrule=False).values(merged, said, said, "")
        patch = list(json_patch(held, merged))
        return [Write("PATCH", path, patch)] if patch else []

    for group in groups(wanted, GROUP_SIZE):
        graph = session.graph()
        session.vocabulary.learn(graph, group)
        shapes = {urn: DEFINITIONS[urns.entity_type(urn)][1] for urn in group}
        readable = session.each(Step.DEFINITION, group, lambda u: graph.get(u, shapes[u]))  # noqa: B023
        yield from session.reconcile(Step.DEFINITION, {u: partial(plan, u) for u in readable})


def sync_assets(session: Session, homes: Iterable[str]) -> Checkpoints:
    for group in groups(homes, GROUP_SIZE):
        yield from _sync_group(session, group)


def create_absent(session: Session, needed: Collection[str]) -> Checkpoints:
    """What lineage, a test or a run refers to may be later in the log, or not in it at all."""
    session.find_together(needed)
    if session.config.create_missing and not session.read_only:
        found = session.at_once(Step.ASSET, needed, session.handle)
        absent = sorted(set(needed) - found.keys())
        yield from sync_assets(session, absent)
        session.find_together(absent)


def _sync_group(session: Session, homes: Collection[str]) -> Checkpoints:
    graph = session.graph()
    flows = [urn for urn in homes if urns.entity_type(urn) == "dataFlow"]
    graph.load([*homes, *graph.linked(JOBS, flows)])
    places = session.each(Step.ASSET, homes, session.places.of)
    wanted = session.each(Step.ASSET, places, lambda urn: wanted_asset(graph, urn, places[urn]))
    session.vocabulary.learn(graph, (urn for w in wanted.values() for urn in w.mentioned_urns()))
    # Removals go first: a name that only changed its case is one URN gone and another new.
    for is_gone in (True, False):
        planners: dict[str, Planner] = {
            urn: _Asset(session, urn, places[urn], asset).plan
            for urn, asset in wanted.items()
            if asset.is_gone == is_gone
        }
        yield from session.reconcile(Step.ASSET, planners)


class _Asset:
    def __init__(self, session: Session, urn: str, place: Place, wanted: Wanted) -> None:
        self._session = session
        self._urn = urn
        self._place = place
        self._wanted = wanted

    def plan(self, claims: Claims) -> list[Write]:
        session, place, wanted = self._session, self._place, self._wanted
        held = session.directory.read(place)
        # Connectors stamp what they write with a hash. From then on it is theirs.
        is_a_connectors = bool(held and held.get("sourceHash"))
        if held and not held.get("deleted"):
            is_ours = not is_a_connectors and claims.keep(CREATED, held["fullyQualifiedName"])
            if is_ours and wanted.is_gone:
                claims.keep_all()
                session.directory.forget(place)
                return [deletion(place.kind.collection, held)]
            return self._changes(held, claims)
        if wanted.is_gone:
            claims.keep_all()
            return []
        if not session.config.create_missing or is_a_connectors:
            if held:
                claims.keep_all()
            if wanted.is_described:
                session.wait(self._urn, NO_MATCH, str(place))
            return []
        if held:
            claims.hold(CREATED, held["fullyQualifiedName"])
            changes = self._changes(held | {"version": None}, claims)
            return [restoration(place.kind.collection, held), *changes]
        return [self._creation(claims)]

    def _creation(self, claims: Claims) -> Write:
        kind, name = self._place.kind, self._place.name
        if self._session.read_only:
            return Write("PUT", f"/{kind.collection}", kind="missing")
        parent = self._session.directory.make_room(self._place)
        fqn = child_fqn(parent, name)
        claims.hold(CREATED, fqn)
        body = self._merged({"columns": []} if kind is TABLE else {}, claims)
        body |= {"name": name, kind.parent_key: parent}
        if extension := self._extension({}, claims):
            body["extension"] = extension
        if body.get("domains"):  # a request to create names its domains
            found = filter(None, map(self._session.vocabulary.find, self._wanted.domains))
            body["domains"] = [next(found)["fullyQualifiedName"]]
        return Write("PUT", f"/{kind.collection}", body, bulk_fqn=fqn)

    def _changes(self, held: Json, claims: Claims) -> list[Write]:
        path, writes = f"/{self._place.kind.collection}/{held['id']}", []
        merged = self._merged(held, claims)
        if dict(walk(held_fields(merged))).keys() != dict(walk(held_fields(held))).keys():
            self._session.directory.forget(self._place)
        if patch := list(json_patch(held, merged)):
            keys = {operation["path"].split("/")[1] for operation in patch}
            aspects = {aspect for key in keys for aspect in _ASPECTS_BEHIND.get(key, _PROPERTIES)}
            writes.append(Write("PATCH", path, patch, aspects, held["version"]))
        # Alone, so that a value of the wrong type costs nothing else.
        if (extension := self._extension(held, claims)) != (held.get("extension") or {}):
            patch = list(json_patch(held, held | {"extension": extension}))
            writes.append(Write("PATCH", path, patch, _PROPERTIES))
        return writes

    def _merged(self, held: Json, claims: Claims) -> Json:
        wanted, kind = self._wanted, self._place.kind
        merger = Merger(self._session, self._urn, claims, may_overrule=wanted.may_overrule)
        entity: Json = msgspec.json.decode(msgspec.json.encode(held))  # the quickest deep copy
        if kind is TOPIC and not wanted.values.get("partitions"):
            wanted.say(partitions=held.get("partitions"))  # a topic cannot be without
        merger.annotate(entity, wanted)
        merger.domain(entity, wanted.domains)

        structure = None if held.get("sourceHash") else wanted.structure
        if not self._session.config.create_missing:
            structure = None
        fields = merger.restructured(held_fields(entity), structure, nested=kind is not PIPELINE)
        unmatched = dict(wanted.fields)
        for path, field in walk(fields):
            unmatched.pop(path.casefold(), None)
            merger.annotate(field, wanted.fields.get(path.casefold(), Annotations()), path)
        for path, said in unmatched.items():
            if structure is None and (said.values or said.labels):
                message = "A described column is not in OpenMetadata's table yet"
                self._session.wait(self._urn, message, f"{self._place}.{path}")

        if kind is TOPIC:
            schema = entity.get("messageSchema") or {}
            merger.values(schema, wanted.message_schema, ("schemaText", "schemaType"), "")
            if fields or schema:
                entity["messageSchema"] = schema | {"schemaFields": fields}
        elif fields or held_fields(held):
            entity["columns" if kind is TABLE else "tasks"] = fields
        return entity

    def _extension(self, held: Json, claims: Claims) -> Json:
        session, extension, said = self._session, dict(held.get("extension") or {}), {}
        for name, value in self._wanted.extension.items():
            if property_type := session.vocabulary.custom_properties().get(name):
                is_one_choice = property_type == "enum" and not isinstance(value, list)
                said[name] = [value] if is_one_choice else value
            else:
                session.wait(self._urn, "No such custom property in OpenMetadata", name)
        merger = Merger(session, self._urn, claims, may_overrule=False)
        merger.values(extension, said, {**extension, **said}, "extension", forced=said)
        return extension
