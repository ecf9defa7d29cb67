"""`meta_mapping` rules and the `meta.datahub` block, which turn `meta` into annotations."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

import msgspec
from pydantic import AfterValidator, Field, model_validator

from metadata_assets.common.options import Options
from metadata_assets.model.aspects import Owner, OwnershipSource
from metadata_assets.model.urns import entity_type, simple_urn

_PLACEHOLDER = re.compile(r"{{\s*\$match\s*}}")
_OWNERSHIP_TYPES = (
    "BUSINESS_OWNER", "CONSUMER", "CUSTOM", "DATAOWNER", "DATA_STEWARD", "DELEGATE", "DEVELOPER",
    "NONE", "PRODUCER", "STAKEHOLDER", "TECHNICAL_OWNER",
)  # fmt: skip
_NEEDED_SETTING = {
    "add_tag": "tag",
    "add_term": "term",
    "add_domain": "domain",
    "add_doc_link": "link",
    "add_structured_property": "structured_property_urn",
}


def _ownership_type(category: str) -> str:
    if category.startswith("urn:li:"):
        return category
    if category.upper() not in _OWNERSHIP_TYPES:
        raise ValueError(f"'{category}' is neither a URN nor one of {', '.join(_OWNERSHIP_TYPES)}")
    return category.upper()


class RuleSettings(Options):
    """In each text, `{{ $match }}` stands for what the rule matched."""

    tag: str = Field("", description="For `add_tag`.")
    term: str = Field("", description="For `add_term`.")
    separator: str = Field(",", min_length=1, description="Splits the value for `add_terms`.")
    domain: str = Field("", description="For `add_domain`.")
    link: str = Field("", description="The URL for `add_doc_link`.")
    description: str = Field("", description="The label for `add_doc_link`.")
    owner_type: Literal["user", "group"] = Field("user", description="For `add_owner`.")
    owner_category: Annotated[str, AfterValidator(_ownership_type)] = Field(
        "DATAOWNER", description="An ownership type or its URN, for `add_owner`."
    )
    structured_property_urn: str = Field("", description="For `add_structured_property`.")
    value: Any = Field(None, description="The property's value. By default, the one in `meta`.")
    value_type: Literal["string", "number"] = Field("string", description="The value's type.")


class Rule(Options):
    match: bool | int | float | str = Field(
        description="A regular expression for text, or the exact boolean or number."
    )
    operation: Literal[
        "add_tag", "add_term", "add_terms", "add_owner", "add_domain", "add_doc_link",
        "add_structured_property",
    ] = Field(description="What a match adds.")  # fmt: skip
    config: RuleSettings = Field(RuleSettings(), description="The operation's settings.")

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        needed = _NEEDED_SETTING.get(self.operation)
        if needed and not getattr(self.config, needed):
            raise ValueError(f"{self.operation} needs config.{needed}. Add it.")
        try:
            re.compile(str(self.match))
        except re.error as error:
            raise ValueError(f"'{self.match}' is not a regular expression: {error}") from None
        return self

    def matches(self, value: object) -> Iterator[re.Match[str]]:
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, str) and isinstance(self.match, str):
                found = re.match(self.match, item)
            else:
                is_same = type(item) is type(self.match) and item == self.match
                found = re.match(".*", str(item)) if is_same else None
            if found:
                yield found


@dataclass
class Annotations:
    tags: set[str] = field(default_factory=set)  # names; the other sets hold URNs
    terms: set[str] = field(default_factory=set)
    domains: set[str] = field(default_factory=set)
    owners: dict[tuple[str, str], Owner] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)  # labels by URL
    properties: dict[str, list[str | float]] = field(default_factory=dict)

    def add_owner(self, name: str, category: str = "DATAOWNER", kind: str = "corpuser") -> None:
        if name := name.strip():
            urn = name if entity_type(name) in ("corpuser", "corpGroup") else simple_urn(kind, name)
            type_, type_urn = ("CUSTOM", category) if entity_type(category) else (category, None)
            source = OwnershipSource("SOURCE_CONTROL")
            self.owners[urn, category] = Owner(urn, type_, type_urn, source)

    def add_property(self, name: str, value: object) -> None:
        for item in value if isinstance(value, list) else [value]:
            if item is not None:
                values = self.properties.setdefault(simple_urn("structuredProperty", name), [])
                is_number = isinstance(item, int | float) and not isinstance(item, bool)
                typed = float(str(item)) if is_number else str(item)
                if typed not in values:
                    values.append(typed)


class _BlockOwner(msgspec.Struct):
    owner: str
    owner_type: str = "DATAOWNER"


class _DataHubBlock(msgspec.Struct):
    tags: list[str] | None = None
    terms: list[str] | None = None
    owners: list[str | _BlockOwner] | None = None
    domain: str | None = None
    structured_properties: dict[str, Any] | None = None


def apply_block(block: object, into: Annotations) -> None:
    """Apply `meta.datahub`. Raises `ValueError` if it is malformed."""
    declared = msgspec.convert(block, _DataHubBlock)
    into.tags.update(filter(None, declared.tags or ()))
    into.terms.update(simple_urn("glossaryTerm", term) for term in declared.terms or () if term)
    if declared.domain:
        into.domains.add(simple_urn("domain", declared.domain))
    for name, value in (declared.structured_properties or {}).items():
        into.add_property(name, value)
    for owner in declared.owners or ():
        if isinstance(owner, str):
            into.add_owner(owner)
        else:
            into.add_owner(owner.owner, _ownership_type(owner.owner_type))


def look_up(meta: Mapping[str, Any], key: str) -> Any:
    """A dotted key reaches into nested sections."""
    if key in meta:
        return meta[key]
    value: Any = meta
    for part in key.split("."):
        value = value.get(part) if isinstance(value, dict) else None
    return value


def apply_rule(
    rule: Rule, value: object, into: Annotations, tag_prefix: str, strip_email: bool
) -> None:
    """Raises `ValueError` if a property that should be a number is none."""
    settings = rule.config
    for match in rule.matches(value):
        if rule.operation == "add_tag":
            into.tags.add(tag_prefix + _fill(settings.tag, match, "tag"))
        elif rule.operation == "add_term" and (term := _fill(settings.term, match, "term")):
            into.terms.add(simple_urn("glossaryTerm", term))
        elif rule.operation == "add_terms":
            terms = filter(None, map(str.strip, match[0].split(settings.separator)))
            into.terms.update(simple_urn("glossaryTerm", term) for term in terms)
        elif rule.operation == "add_domain" and (name := _fill(settings.domain, match, "domain")):
            into.domains.add(simple_urn("domain", name))
        elif rule.operation == "add_doc_link" and (link := _fill(settings.link, match, "link")):
            into.links[link] = settings.description
        elif rule.operation == "add_owner":
            kind = "corpGroup" if settings.owner_type == "group" else "corpuser"
            for owner in _captured(match, "owner").split(","):
                name = owner.partition("@")[0] if strip_email else owner
                into.add_owner(name, settings.owner_category, kind)
        elif rule.operation == "add_structured_property":
            into.add_property(settings.structured_property_urn, _values(settings, match, value))


def _values(settings: RuleSettings, match: re.Match[str], in_meta: object) -> list[object]:
    given = in_meta if settings.value is None else settings.value
    values = given if isinstance(given, list) else [given]
    if settings.value is not None:
        values = [_fill(item, match, "value") if isinstance(item, str) else item for item in values]
    return [float(str(item)) for item in values] if settings.value_type == "number" else values


def _captured(match: re.Match[str], group: str) -> str:
    return match[group if group in match.re.groupindex else min(match.re.groups, 1)] or ""


def _fill(template: str, match: re.Match[str], group: str) -> str:
    return _PLACEHOLDER.sub(lambda _: _captured(match, group), template)
