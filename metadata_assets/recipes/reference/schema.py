"""A JSON Schema that takes recipes as they are typed, so that an editor flags only mistakes."""

import re
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema

from metadata_assets.common.options import Options
from metadata_assets.recipes.layout import RecipeLayout
from metadata_assets.recipes.loading import LOCAL_ONLY
from metadata_assets.recipes.openmetadata_workflow import Workflow
from metadata_assets.recipes.reference.sections import Models, plugin_models
from metadata_assets.recipes.variables import TO_FILE_PREFIX

_BOOLEAN_WORDS = ["true", "false", "yes", "no", "on", "off"]


def _text_like(pattern: str) -> JsonSchemaValue:
    return {"pattern": rf"\$|^({pattern})$"}  # a variable may stand for anything


def _in_any_case(words: list[str]) -> JsonSchemaValue:
    cased = re.sub("[a-z]", lambda c: f"[{c[0]}{c[0].upper()}]", "|".join(words).lower())
    return _text_like(cased)


class _AsTyped(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def bool_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": ["boolean", "string"], **_in_any_case(_BOOLEAN_WORDS)}

    def int_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": ["integer", "string"], **_text_like("[0-9_]+")}

    def float_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": ["number", "string"], **_text_like("[0-9_.e]+")}

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": ["string", "number"]}

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        found = super().generate_inner(schema)
        return found | self.str_schema(schema) if found.get("format") == "password" else found

    def literal_schema(self, schema: Any) -> JsonSchemaValue:
        words = schema["expected"]
        kinds = ["string", "boolean"] if "YES" in words else "string"
        return {"anyOf": [{"enum": words}, {"type": kinds, **_in_any_case(words)}]}

    def list_schema(self, schema: Any) -> JsonSchemaValue:
        return super().list_schema(schema) | {"type": ["array", "string"]}

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        """A key with nothing after it means the default."""
        found = self.generate_inner(schema["schema"])
        if kinds := found.get("type"):
            return found | {"type": [*([kinds] if isinstance(kinds, str) else kinds), "null"]}
        return {"anyOf": [found, {"type": "null"}]}

    def tagged_union_schema(self, schema: Any) -> JsonSchemaValue:
        return {"anyOf": list(map(self.generate_inner, schema["choices"].values()))}

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        model, section = schema["cls"], super().model_schema(schema)
        options = section["properties"]
        options |= {
            name: {"description": "Has no effect."} for name in sorted(model.ignored_options)
        }
        for name, (_, advice) in model.refused_options.items():
            options[name] = {"description": f"Not supported. {advice}", "deprecated": True}
        for former, current in model.renamed_options.items():
            options[former] = options[current] | {"deprecated": True}
            section["required"] = [name for name in section.get("required", ()) if name != current]
        return section | {"patternProperties": {f"^{TO_FILE_PREFIX}": {}}}


def recipe_schema() -> JsonSchemaValue:
    plugins = plugin_models()
    models: list[type[Options]] = [RecipeLayout, Workflow]
    models += (model for types in plugins.values() for model in types.values())
    found, schema = models_json_schema(
        [(model, "validation") for model in models], schema_generator=_AsTyped
    )
    references = {model: reference for (model, _), reference in found.items()}

    def plugin(types: Models, *without_options: str) -> JsonSchemaValue:
        return {
            "properties": {"type": {"enum": [*types, *without_options]}},
            "allOf": [
                {
                    "if": {"properties": {"type": {"const": name}, "config": {"type": "object"}}},
                    "then": {"properties": {"config": references[model]}},
                }
                for name, model in types.items()
            ],
        }

    schema["$defs"]["Schedule"]["type"] = ["object", "string"]
    sections = {
        "source": plugin(plugins["source"]),
        "sink": plugin(plugins["sink"], LOCAL_ONLY),
        "transformers": {"items": plugin(plugins["transformer"])},
    }
    return {
        "$schema": _AsTyped.schema_dialect,
        "title": "A metadata-assets recipe",
        "if": {"required": ["workflowConfig"]},
        "then": references[Workflow],
        "else": {"allOf": [references[RecipeLayout], {"properties": sections}]},
        **schema,
    }
