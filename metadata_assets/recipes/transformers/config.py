"""Each transformer's options, and what it makes of one aspect."""

import re
from abc import abstractmethod
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Literal

import msgspec
from pydantic import Field, field_validator

from metadata_assets.common.options import AnyCase, OneOrMany, Options, Regex
from metadata_assets.model.aspect_kinds import SHARED_LIST_ASPECTS
from metadata_assets.model.urns import PREFIX, dataset_key, entity_type, simple_urn
from metadata_assets.recipes.transformers.patterns import (
    DomainPattern,
    Domains,
    OwnerPattern,
    OwnerUrns,
    TagPattern,
    TagUrns,
    TermPattern,
    TermUrns,
)

Json = dict[str, Any]
EntityType = Literal["dataset", "dataJob", "dataFlow", "chart", "dashboard", "container"]

_OWNERSHIP_TYPES = """
    TECHNICAL_OWNER BUSINESS_OWNER DATA_STEWARD NONE CUSTOM
    DATAOWNER DEVELOPER DELEGATE PRODUCER CONSUMER STAKEHOLDER
    """.split()  # noqa: SIM905
_NO_ROLL_UP = (False, "Name the containers in a pattern_add_ownership or pattern_add_domain.")


class Transformer(Options):
    aspect: ClassVar[str]

    semantics: Annotated[Literal["OVERWRITE", "PATCH"], AnyCase] = Field(
        "OVERWRITE", description="PATCH insists that what the destination holds is kept."
    )
    replace_existing: bool = Field(False, description="Drop what the source gave.")

    @abstractmethod
    def apply(self, entity: str, value: Json) -> Json:
        """The new value. The old one is left as it is."""


class _ListTransformer(Transformer):
    list_name: ClassVar[str]

    @abstractmethod
    def urns_for(self, entity: str) -> list[str]: ...

    @abstractmethod
    def item(self, urn: str) -> Any: ...

    @abstractmethod
    def identity(self, item: Any) -> object: ...

    def apply(self, entity: str, value: Json) -> Json:
        return self.add(self.urns_for(entity), value)

    def add(self, urns: Iterable[str], value: Json) -> Json:
        kept = [] if self.replace_existing else value.get(self.list_name) or []
        known = set(map(self.identity, kept))
        items = map(self.item, dict.fromkeys(urns))
        added = [item for item in items if self.identity(item) not in known]
        return value | {self.list_name: [*kept, *added]}


class Narrowable(_ListTransformer):
    entity_types: Annotated[list[EntityType], OneOrMany] = Field(
        [], description="Change only these. Read only where the type's name lacks `dataset`."
    )


class _Owners(Narrowable):
    aspect = "ownership"
    list_name = "owners"
    ignored_options = frozenset({"default_actor"})
    refused_options = {"is_container": _NO_ROLL_UP}

    ownership_type: str = Field(
        "DATAOWNER", description="Such as `TECHNICAL_OWNER`, or the URN of a custom type."
    )

    @field_validator("ownership_type")
    @classmethod
    def _known_type(cls, name: str) -> str:
        if entity_type(name) == "ownershipType":
            return name
        if name.upper() not in _OWNERSHIP_TYPES:
            raise ValueError(f"write an ownership type's URN, or: {', '.join(_OWNERSHIP_TYPES)}")
        return name.upper()

    def item(self, urn: str) -> Json:
        if self.ownership_type.startswith(PREFIX):
            return {"owner": urn, "type": "CUSTOM", "typeUrn": self.ownership_type}
        return {"owner": urn, "type": self.ownership_type}

    def identity(self, item: Json) -> object:
        source = (item.get("attribution") or {}).get("source")
        return item["owner"], item.get("type"), item.get("typeUrn"), source


class SimpleOwners(_Owners):
    owner_urns: OwnerUrns = Field(description="The users and groups to add.")

    def urns_for(self, entity: str) -> list[str]:
        return self.owner_urns


class PatternOwners(_Owners):
    owner_pattern: OwnerPattern = Field(description="Which owners go where.")

    def urns_for(self, entity: str) -> list[str]:
        return self.owner_pattern.urns_for(entity)


class NoOwners(Transformer):
    aspect = "ownership"

    def apply(self, entity: str, value: Json) -> Json:
        return value | {"owners": []}


class Tags(_ListTransformer):
    aspect = "globalTags"
    list_name = "tags"

    def item(self, urn: str) -> Json:
        return {"tag": urn}

    def identity(self, item: Json) -> object:
        return item["tag"]


class SimpleTags(Tags):
    tag_urns: TagUrns = Field(description="The tags to add.")

    def urns_for(self, entity: str) -> list[str]:
        return self.tag_urns


class PatternTags(Tags):
    tag_pattern: TagPattern = Field(description="Which tags go where.")

    def urns_for(self, entity: str) -> list[str]:
        return self.tag_pattern.urns_for(entity)


class ExtractedTags(Tags):
    extract_tags_from: Annotated[Literal["URN"], AnyCase] = Field("URN", description="Only `urn`.")
    extract_tags_regex: Regex = Field(
        description="Searched for in the dataset's name. Its first group is the tag."
    )

    @field_validator("extract_tags_regex")
    @classmethod
    def _has_group(cls, pattern: str) -> str:
        if not re.compile(pattern).groups:
            raise ValueError("put parentheses round the part that is the tag")
        return pattern

    def urns_for(self, entity: str) -> list[str]:
        key = dataset_key(entity)
        found = key and re.search(self.extract_tags_regex, key.name)
        return [simple_urn("tag", found[1])] if found and found[1] else []


class _Terms(_ListTransformer):
    aspect = "glossaryTerms"
    list_name = "terms"

    def item(self, urn: str) -> Json:
        return {"urn": urn}

    def identity(self, item: Json) -> object:
        return item["urn"]


class SimpleTerms(_Terms):
    term_urns: TermUrns = Field(description="The glossary terms to add.")

    def urns_for(self, entity: str) -> list[str]:
        return self.term_urns


class PatternTerms(_Terms):
    term_pattern: TermPattern = Field(description="Which terms go where.")

    def urns_for(self, entity: str) -> list[str]:
        return self.term_pattern.urns_for(entity)


class _OnFields(_ListTransformer):
    """Adds to each field of a schema whose path matches, and leaves the others alone."""

    aspect = "schemaMetadata"
    field_aspect: ClassVar[str]

    def apply(self, entity: str, value: Json) -> Json:
        return value | {"fields": list(map(self._field, value["fields"]))}

    def _field(self, field: Json) -> Json:
        if not (urns := self.urns_for(field["fieldPath"])):
            return field
        name = self.field_aspect
        held = field.get(name) or msgspec.json.decode(SHARED_LIST_ASPECTS[name])
        return field | {name: self.add(urns, held)}


class FieldTags(_OnFields, PatternTags):
    field_aspect = "globalTags"


class FieldTerms(_OnFields, PatternTerms):
    field_aspect = "glossaryTerms"


class DomainTransformer(Narrowable):
    aspect = "domains"
    list_name = "domains"
    refused_options = {
        "is_container": _NO_ROLL_UP,
        "on_conflict": ("DO_UPDATE", "Transformers never read the destination. Remove it."),
    }

    @abstractmethod
    def all_domains(self) -> list[str]: ...

    def item(self, urn: str) -> str:
        return urn

    def identity(self, item: str) -> object:
        return item


class SimpleDomains(DomainTransformer):
    domains: Domains = Field(description="The domains to add, by URN, id or name.")

    def all_domains(self) -> list[str]:
        return self.domains

    def urns_for(self, entity: str) -> list[str]:
        return self.domains


class PatternDomains(DomainTransformer):
    domain_pattern: DomainPattern = Field(description="Which domains go where.")

    def all_domains(self) -> list[str]:
        return [domain for domains in self.domain_pattern.rules.values() for domain in domains]

    def urns_for(self, entity: str) -> list[str]:
        return self.domain_pattern.urns_for(entity)


class SimpleProperties(Transformer):
    aspect = "datasetProperties"

    properties: dict[str, str] = Field(description="The custom properties to set.")

    def apply(self, entity: str, value: Json) -> Json:
        kept = {} if self.replace_existing else value.get("customProperties") or {}
        return value | {"customProperties": kept | self.properties}
