"""A recipe's transformers, applied in turn to one aspect."""

from collections.abc import Iterable
from functools import cached_property
from typing import get_args

import msgspec

from metadata_assets.common.datahub_api import DataHubApi
from metadata_assets.model.aspect_kinds import SHARED_LIST_ASPECTS
from metadata_assets.model.urns import entity_type
from metadata_assets.recipes.transformers import config
from metadata_assets.recipes.transformers.config import EntityType, Narrowable, Transformer
from metadata_assets.recipes.transformers.domains import find_domain

ENTITY_TYPES: tuple[str, ...] = get_args(EntityType)
_DATASETS = ("dataset",)
_ALL_BUT_CONTAINERS = tuple(kind for kind in ENTITY_TYPES if kind != "container")

# DataHub's name for each, its options, and the types of entity that it changes.
TRANSFORMERS: dict[str, tuple[type[Transformer], tuple[str, ...]]] = {
    "simple_add_ownership": (config.SimpleOwners, ENTITY_TYPES),
    "simple_add_dataset_ownership": (config.SimpleOwners, _ALL_BUT_CONTAINERS),
    "pattern_add_ownership": (config.PatternOwners, ENTITY_TYPES),
    "pattern_add_dataset_ownership": (config.PatternOwners, _ALL_BUT_CONTAINERS),
    "simple_remove_dataset_ownership": (config.NoOwners, _ALL_BUT_CONTAINERS),
    "simple_add_dataset_tags": (config.SimpleTags, _DATASETS),
    "pattern_add_dataset_tags": (config.PatternTags, _DATASETS),
    "extract_dataset_tags": (config.ExtractedTags, _DATASETS),
    "pattern_add_dataset_schema_tags": (config.FieldTags, _DATASETS),
    "simple_add_dataset_terms": (config.SimpleTerms, _DATASETS),
    "pattern_add_dataset_terms": (config.PatternTerms, _DATASETS),
    "pattern_add_dataset_schema_terms": (config.FieldTerms, _DATASETS),
    "simple_add_domain": (config.SimpleDomains, ENTITY_TYPES),
    "simple_add_dataset_domain": (config.SimpleDomains, _DATASETS),
    "pattern_add_domain": (config.PatternDomains, ENTITY_TYPES),
    "pattern_add_dataset_domain": (config.PatternDomains, _DATASETS),
    "simple_add_dataset_properties": (config.SimpleProperties, _DATASETS),
}

# The aspects that are given to an entity that lacks them. A schema is not.
EMPTY_VALUES = SHARED_LIST_ASPECTS | {"datasetProperties": '{"customProperties":{}}'}

_decode = msgspec.json.Decoder(config.Json).decode


def _targets(name: str, transformer: Transformer) -> tuple[str, ...]:
    _, targets = TRANSFORMERS[name]
    if targets == ENTITY_TYPES and isinstance(transformer, Narrowable):
        return tuple(transformer.entity_types) or targets
    return targets


def domain_names(step: Transformer) -> list[str]:
    domains = step.all_domains() if isinstance(step, config.DomainTransformer) else []
    return [domain for domain in domains if not entity_type(domain)]


class Chain:
    """`datahub` is asked for the domains that are given by name, when they are first needed."""

    def __init__(
        self, named: Iterable[tuple[str, Transformer]] = (), datahub: DataHubApi | None = None
    ) -> None:
        self._datahub = datahub
        self._steps = [(step, _targets(name, step)) for name, step in named]
        self.aspects = {step.aspect for step, _ in self._steps}

    @cached_property
    def domains_by_name(self) -> dict[str, str]:
        names = sorted({name for step, _ in self._steps for name in domain_names(step)})
        return {name: find_domain(self._datahub, name) for name in names} if self._datahub else {}

    def selection(self) -> str:
        return "".join(f"{targets}{step.model_dump_json()}" for step, targets in self._steps)

    def tags_for(self, urns: Iterable[str]) -> set[str]:
        """Those to create. As in DataHub, that leaves out extracted tags and those on fields."""
        tagging = (step for step, _ in self._steps if step.aspect == config.Tags.aspect)
        steps = [s for s in tagging if isinstance(s, config.SimpleTags | config.PatternTags)]
        datasets = (urn for urn in urns if steps and entity_type(urn) in _DATASETS)
        return {tag for urn in datasets for step in steps for tag in step.urns_for(urn)}

    def apply(self, urn: str, aspect: str, text: str) -> str:
        """The same text if nothing changes. Raises ValueError if it is no such aspect."""
        kind = entity_type(urn)
        steps = [step for step, targets in self._steps if step.aspect == aspect and kind in targets]
        if not steps:
            return text
        try:
            value = original = _decode(text)
            for step in steps:
                if isinstance(step, config.DomainTransformer):
                    found = self.domains_by_name
                    value = step.add((found.get(d, d) for d in step.urns_for(urn)), value)
                else:
                    value = step.apply(urn, value)
        except (AttributeError, KeyError, TypeError, RecursionError) as error:
            raise ValueError(repr(error)) from None
        return text if value == original else msgspec.json.encode(value).decode()
