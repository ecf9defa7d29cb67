from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from metadata_assets.recipes.reference.__main__ import generated_files
from metadata_assets.recipes.reference.page import options_page
from metadata_assets.recipes.reference.schema import recipe_schema
from metadata_assets_tests.recipes.editor import flagged

DOCS = Path(__file__).parents[2] / "docs"
PULSAR = "source: {type: pulsar, config: {%s}}\n"


def test_the_generated_files_are_current():
    stale = [n for n, text in generated_files().items() if (DOCS / n).read_text("utf-8") != text]
    assert not stale, "run: python -m metadata_assets.recipes.reference docs"


def test_every_option_is_described():
    assert [line for line in options_page().splitlines() if line.endswith("|  |")] == []


def test_the_schema_is_one():
    Draft202012Validator.check_schema(recipe_schema())


@pytest.mark.parametrize(
    "text",
    [
        PULSAR % "timeout: '${T}', env: dev, tenants: one, token: 1234, topic_patterns: null",
        PULSAR % "__DATAHUB_TO_FILE_verify_ssl: PEM" + "schedule: 0 6 * * *",
        "source: {type: pulsar, config: null}\nsink: {type: blackhole}\ntransformers:",
    ],
)
def test_an_editor_takes_recipes_as_people_type_them(text):
    assert flagged(yaml.safe_load(text)) == []


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (PULSAR % "tenant: a", "$.source.config: "),
        (PULSAR % "timeout: soon", "$.source.config.timeout"),
        (PULSAR % "env: LIVE", "$.source.config.env"),
        (PULSAR % "" + "sink: {type: file, config: {}}", "$.sink.config: 'filename'"),
        (PULSAR % "" + "transformers: [{type: tags_to_term}]", "$.transformers[0].type"),
    ],
)
def test_an_editor_flags_a_mistake(text, place):
    (complaint,) = flagged(yaml.safe_load(text))
    assert complaint.startswith(place)
