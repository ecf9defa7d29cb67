"""What an editor that has the recipe schema would flag."""

from functools import cache

from jsonschema import Draft202012Validator

from metadata_assets.recipes.reference.schema import recipe_schema


@cache
def _validator():
    return Draft202012Validator(recipe_schema())


def flagged(document):
    return [f"{error.json_path}: {error.message}" for error in _validator().iter_errors(document)]
