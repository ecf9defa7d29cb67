"""Tags, terms, owners, domains, links and structured properties."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from metadata_assets.model.aspects import (
    Domains,
    GlobalTags,
    GlossaryTerms,
    Ownership,
    TagAssociation,
    TermAssociation,
    no_stamp,
)
from metadata_assets.model.batch import Proposal
from metadata_assets.model.urns import simple_urn
from metadata_assets.sources.dbt.artifacts import Described, Meta, Node
from metadata_assets.sources.dbt.config import Rules
from metadata_assets.sources.dbt.mapping.values import aspect
from metadata_assets.sources.dbt.mapping.view import ProjectView
from metadata_assets.sources.dbt.meta_rules import Annotations, apply_block, apply_rule, look_up


def of_node(view: ProjectView, node: Node) -> Annotations:
    config, meta = view.config, node.all_meta
    found = _declared(view, node, config.meta_mapping, node.unique_id)
    if config.enable_query_tag_mapping and config.query_tag_mapping:
        _apply(view, config.query_tag_mapping, _query_tag(node), found, node.unique_id)
    if not found.owners:
        for owner in _owner_names(view, node, meta):
            found.add_owner(owner.partition("@")[0] if config.strip_user_ids_from_email else owner)
    if not config.enable_owner_extraction:
        found.owners.clear()
    return found


def of_column(view: ProjectView, node: Node, column: Described) -> Annotations:
    place = f"{node.unique_id}, column {column.name}"
    return _declared(view, column, view.config.column_meta_mapping, place)


def dbt_tags(view: ProjectView, item: Described) -> list[str]:
    config = view.config
    tags = filter(config.tag_filter.allows, item.all_tags if config.include_tags else ())
    return sorted({config.tag_prefix + tag for tag in tags if tag})


def global_tags(found: Annotations) -> GlobalTags | None:
    urns = sorted({simple_urn("tag", name) for name in found.tags if name})
    return GlobalTags(list(map(TagAssociation, urns))) if urns else None


def glossary_terms(found: Annotations) -> GlossaryTerms | None:
    return GlossaryTerms(list(map(TermAssociation, sorted(found.terms)))) if found.terms else None


def ownership(found: Annotations) -> Ownership | None:
    return Ownership([found.owners[key] for key in sorted(found.owners)]) if found.owners else None


def annotation_aspects(urn: str, found: Annotations) -> Iterator[Proposal]:
    domains = Domains(sorted(found.domains)) if found.domains else None
    for value in (global_tags(found), glossary_terms(found), ownership(found), domains):
        if value:
            yield value.of(urn)
    if found.links:
        links = [
            {"url": url, "description": label, "createStamp": no_stamp()}
            for url, label in sorted(found.links.items())
        ]
        yield aspect(urn, "institutionalMemory", elements=links)
    yield from structured_properties(urn, found)
    yield from vocabulary(found)


def structured_properties(urn: str, found: Annotations) -> Iterator[Proposal]:
    if found.properties:
        assignments = [
            {
                "propertyUrn": property_urn,
                "values": [{"string" if isinstance(v, str) else "double": v} for v in values],
            }
            for property_urn, values in sorted(found.properties.items())
        ]
        yield aspect(urn, "structuredProperties", properties=assignments)


def vocabulary(found: Annotations) -> Iterator[Proposal]:
    """Creates the tags and terms, without claiming them: they get no status."""
    for name in sorted(filter(None, found.tags)):
        urn = simple_urn("tag", name)
        yield aspect(urn, "tagKey", name=urn.removeprefix("urn:li:tag:"))
    for urn in sorted(found.terms):
        yield aspect(urn, "glossaryTermKey", name=urn.removeprefix("urn:li:glossaryTerm:"))


def _declared(view: ProjectView, item: Described, rules: Rules, place: str) -> Annotations:
    found = Annotations(tags=set(dbt_tags(view, item)))
    if view.config.enable_meta_mapping and (meta := item.all_meta):
        _apply(view, rules, meta, found, place)
        try:
            apply_block(meta.get("datahub") or {}, found)
        except ValueError as error:
            view.report.warn("A meta.datahub block is malformed", f"{place}: {error}")
    return found


def _apply(view: ProjectView, rules: Rules, meta: Meta, into: Annotations, place: str) -> None:
    config = view.config
    for key, rule in rules.items():
        try:
            value = look_up(meta, key)
            apply_rule(rule, value, into, config.tag_prefix, config.strip_user_ids_from_email)
        except ValueError:
            view.report.warn("A structured property should be a number", f"{place}: {key}")


def _query_tag(node: Node) -> Meta:
    tag = node.config.query_tag
    with suppress(ValueError):
        tag = json.loads(tag) if isinstance(tag, str) else tag
    return tag if isinstance(tag, dict) else {}


def _owner_names(view: ProjectView, node: Node, meta: Meta) -> Iterator[str]:
    declared = meta.get("owner")
    if node.owner:
        declared = node.owner.email or (node.owner.name or "").replace(" ", "_").lower() or declared
    pattern = view.config.owner_extraction_pattern
    for owner in declared if isinstance(declared, list) else [declared]:
        name = owner.get("email") or owner.get("name") if isinstance(owner, dict) else owner
        if isinstance(name, str):
            match = re.match(pattern, name) if pattern else None
            yield (match and match["owner"]) or name
