"""A recipe's transformers, applied in turn to one aspect."""

from collections.abc import Iterable
from typing import get_args

import msgspec

from metadata_assets.model.aspect_kinds import SHARED_LIST_ASPECTS
from metadata_assets.model.urns import entity_type
from metadata_assets.recipes.transformers import config
from metadata_assets.recipes.transformers.config import EntityType, Narrowable, Transformer

ENTITY_TYPES: tuple[str, ...] = get_args(EntityType)
_DATASETS = ("dataset",)
_ALL_BUT_CONTAINERS = tuple(kind for kind in ENTITY_TYPES if kind != "container")

# DataHub's name for each, its options, and the types of entity that it changes.
TRANSFORMERS: dict[str, tuple[type[Transformer], tuple[str, ...]]] = {
    "simple_add_ownership": (config.SimpleOwners, ENTITY_TYPES),
    "simple_add_dataset_ownership": (config.SimpleOwners, _ALL_BUT_CONTAINERS),
    "pattern_add_ownership": (config.PatternOwners, ENTITY_TYPES),
    "pattern_add_dataset_ownership": (config.PatternOwners, _ALL_BUT_CONTAINERS),
    "simple_add_dataset_tags": (config.SimpleTags, _DATASETS),
    "pattern_add_dataset_tags": (config.PatternTags, _DATASETS),
    "simple_add_dataset_terms": (config.SimpleTerms, _DATASETS),
    "pattern_add_dataset_terms": (config.PatternTerms, _DATASETS),
    "simple_add_domain": (config.SimpleDomains, ENTITY_TYPES),
    "simple_add_dataset_domain": (config.SimpleDomains, _DATASETS),
    "pattern_add_domain": (config.PatternDomains, ENTITY_TYPES),
    "pattern_add_dataset_domain": (config.PatternDomains, _DATASETS),
    "simple_add_dataset_properties": (config.SimpleProperties, _DATASETS),
}

EMPTY_VALUES = SHARED_LIST_ASPECTS | {"datasetProperties": '{"customProperties":{}}'}

_decode = msgspec.json.Decoder(config.Json).decode


def _targets(name: str, transformer: Transformer) -> tuple[str, ...]:
    _, targets = TRANSFORMERS[name]
    if targets == ENTITY_TYPES and isinstance(transformer, Narrowable):
        return tuple(transformer.entity_types) or targets
    return targets


class Chain:
    def __init__(self, named: Iterable[tuple[str, Transformer]] = ()) -> None:
        self._steps = [(step, _targets(name, step)) for name, step in named]
        self.aspects = {step.aspect for step, _ in self._steps}

    def selection(self) -> str:
        return "".join(f"{targets}{step.model_dump_json()}" for step, targets in self._steps)

    def tags_for(self, urns: Iterable[str]) -> set[str]:
        steps = [step for step, _ in self._steps if isinstance(step, config.Tags)]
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
                value = step.apply(urn, value)
        except (AttributeError, KeyError, TypeError, RecursionError) as error:
            raise ValueError(repr(error)) from None
        return text if value == original else msgspec.json.encode(value).decode()
