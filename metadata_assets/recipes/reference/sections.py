"""Every model that a recipe's sections are validated with."""

import pkgutil
from collections.abc import Mapping

from metadata_assets.common.options import Options
from metadata_assets.recipes.registry import SINKS, SOURCES
from metadata_assets.recipes.transformers.chain import TRANSFORMERS

Models = dict[str, type[Options]]


def plugin_models() -> dict[str, Models]:
    """For sources, sinks and transformers, the model of each type's `config`."""
    return {
        "source": _config_types(SOURCES),
        "sink": _config_types(SINKS),
        "transformer": {name: model for name, (model, _) in TRANSFORMERS.items()},
    }


def _config_types(registry: Mapping[str, str]) -> Models:
    return {name: pkgutil.resolve_name(place).config_type for name, place in registry.items()}
