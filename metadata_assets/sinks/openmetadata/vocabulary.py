"""Tags, glossary terms, domains and owners: finding them, and creating those that are ours."""

from collections.abc import Iterable
from typing import NamedTuple

from metadata_assets.model import urns
from metadata_assets.sinks.openmetadata import shapes
from metadata_assets.sinks.openmetadata.client import Client, Json, RefusedError
from metadata_assets.sinks.openmetadata.config import OpenMetadataConfig
from metadata_assets.sinks.openmetadata.graph import Graph
from metadata_assets.sinks.openmetadata.names import child_fqn, entity_name
from metadata_assets.sinks.openmetadata.once import Once
from metadata_assets.sinks.openmetadata.people import People, new_team, new_user
from metadata_assets.sinks.openmetadata.wanted import Mention

FROM_DATAHUB = "DataHub"  # the classification and the glossary for what is not dbt's
DBT_PREFIX = "dbt:"
ABSENT = "absent"  # the id of what a read-only run would have created

DEFINITIONS: dict[str, tuple[str, type[shapes.Definition]]] = {
    "tag": ("tags", shapes.TagInfo),
    "glossaryTerm": ("glossaryTerms", shapes.TermInfo),
    "domain": ("domains", shapes.DomainInfo),
}
_PEOPLE = {"corpuser": shapes.UserInfo, "corpGroup": shapes.GroupInfo}
_NAMED_IN_META = {"tag": "tags", "tier": "tags", "term": "glossaryTerms", "domain": "domains"}


class Label(NamedTuple):
    fqn: str
    source: str
    exclusive_in: str | None = None  # a classification whose tags rule each other out


class Vocabulary:
    """`learn` reads the log. The other methods may then be called from any thread."""

    def __init__(self, client: Client, config: OpenMetadataConfig, *, read_only: bool) -> None:
        self._client = client
        self._config = config
        self._read_only = read_only
        self._once = Once()
        self._said: dict[str, Json | None] = {}

    def learn(self, graph: Graph, mentioned: Iterable[str]) -> None:
        new = set(mentioned) - self._said.keys()
        graph.load(new)
        for urn in new:
            try:
                self._said[urn] = _what_is_said(graph, urn)
            except RefusedError:  # its own row is refused, and its name is enough to use it
                self._said[urn] = None

    def said_of(self, urn: str) -> Json:
        return self._said.get(urn) or {}

    def label(self, mention: Mention, entity: Json) -> Label:
        fqn = entity["fullyQualifiedName"]
        if not mention.is_tag and mention.kind != "tier":
            return Label(fqn, "Glossary")
        parent = fqn.rpartition(".")[0]
        classification = "." not in parent and self.named("classifications", parent)
        is_exclusive = classification and classification.get("mutuallyExclusive")
        return Label(fqn, "Classification", parent if is_exclusive else None)

    def find(self, mention: Mention) -> Json | None:
        return self._once(mention, lambda: self._find(mention))

    def custom_properties(self) -> dict[str, str]:
        """The type of each custom property that tables have."""
        table = self.named("metadata/types", "table", fields="customProperties") or {}
        return {p["name"]: p["propertyType"]["name"] for p in table.get("customProperties", [])}

    def test_definition(self, request: Json) -> Json:
        fqn = child_fqn(None, request["name"])
        return self._ensure("dataQuality/testDefinitions", fqn, request)

    def _find(self, mention: Mention) -> Json | None:
        if mention.kind in ("owner", "role"):
            return self._people().find(mention.name)
        if mention.kind != "urn":
            return self.named(_NAMED_IN_META[mention.kind], mention.name)
        urn, entity_type = mention.name, urns.entity_type(mention.name)
        name = urns.unescape(urn.split(":", 3)[-1])
        if entity_type in _PEOPLE:
            return self._person(name, self._said.get(urn), is_group=entity_type == "corpGroup")
        if entity_type not in DEFINITIONS:
            return None
        collection = DEFINITIONS[entity_type][0]
        already_an_fqn = "." in name and self.named(collection, name)
        return already_an_fqn or self._define(collection, name, self.said_of(urn))

    def _define(self, collection: str, name: str, said: Json) -> Json:
        parent, body = None, {"description": "", **said}
        if collection == "domains":
            body["domainType"] = "Aggregate"
        elif collection == "glossaryTerms":
            parent = body["glossary"] = self._group("glossaries", FROM_DATAHUB)
        else:
            is_dbts = name.startswith(DBT_PREFIX)
            classification = self._config.dbt_classification if is_dbts else FROM_DATAHUB
            parent = body["classification"] = self._group("classifications", classification)
            name = name.removeprefix(DBT_PREFIX)
        body["name"] = entity_name(name)
        return self._ensure(collection, child_fqn(parent, body["name"]), body)

    def _group(self, collection: str, name: str) -> str:
        body = {"name": entity_name(name), "description": "Filled by metadata-assets."}
        group = self._ensure(collection, child_fqn(None, body["name"]), body)
        return str(group["fullyQualifiedName"])

    def _person(self, name: str, said: Json | None, *, is_group: bool) -> Json | None:
        """Accounts are created only for people whom DataHub knows, never for a name in dbt."""
        people = self._people()
        found = people.find(name, (said or {}).get("displayName" if is_group else "email", ""))
        if found or said is None or not self._config.create_missing:
            return found
        if not (body := new_team(name, said) if is_group else new_user(name, said)):
            return None
        kind = "team" if is_group else "user"
        created = self._once(
            (kind, body.get("email", name).lower()),  # DataHub lets users share an address
            lambda: self._ensure(f"{kind}s", child_fqn(None, body["name"]), body),
        )
        return {"id": created["id"], "type": kind}

    def _people(self) -> People:
        return self._once("people", lambda: People(self._client))

    def named(self, collection: str, fqn: str, **params: str) -> Json | None:
        return self._once((collection, fqn), lambda: self._client.named(collection, fqn, **params))

    def _ensure(self, collection: str, fqn: str, body: Json) -> Json:
        def find_or_create() -> Json:
            if found := self._client.named(collection, fqn):
                return found
            if self._read_only:
                return {"fullyQualifiedName": fqn, "id": ABSENT}
            return self._client.send("PUT", f"/{collection}", body)

        return self._once(("ensure", collection, fqn), find_or_create)


def _what_is_said(graph: Graph, urn: str) -> Json | None:
    entity_type = urns.entity_type(urn)
    said: Json
    if entity_type in _PEOPLE and (person := graph.get(urn, _PEOPLE[entity_type])):
        said = {"displayName": person.display_name, "email": person.email}
    elif entity_type in DEFINITIONS and (info := graph.get(urn, DEFINITIONS[entity_type][1])):
        said = {"displayName": info.name, "description": info.description or info.definition}
    else:
        return None
    return {key: value for key, value in said.items() if value}
