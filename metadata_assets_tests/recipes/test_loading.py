from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metadata_assets.common.errors import RecipeError
from metadata_assets.recipes.loading import BrokenRecipe, load_recipe, load_recipes
from metadata_assets.recipes.recipe import slug
from metadata_assets.recipes.secrets import Scrubber, find_secrets

SOURCE = "source:\n  type: file\n  config:\n    path: in.json\n"
SINK = "sink:\n  type: datahub-rest\n  config:\n    server: http://127.0.0.1:1\n"


@pytest.fixture
def load(tmp_path):
    def load(text, name="recipe.yml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_recipe(tmp_path / name)

    return load


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SOURCE.replace("path", "pth"), "source.config.pth: unknown option. Did you mean 'path'?"),
        (SOURCE.replace("file", "dtb"), "source.type: 'dtb' is not supported. Did you mean 'dbt'?"),
        (SOURCE + "Sink: {}", "Sink: unknown option. Did you mean 'sink'?"),
        ("source:\n  type: file\n  config:\n", "source.config.path: this option is required"),
        ("source: file", "source: should be a section"),
        (SOURCE.replace("in.json", "${UNSET_X}"), "path: the variable UNSET_X is not set"),
        (SOURCE + "    path: other.json", "line 5: not valid YAML: the key 'path' appears twice"),
        (SOURCE.replace("  type", "\ttype"), "line 2: not valid YAML"),
        (SOURCE.replace("type: ", "type:\u00a0"), "not tabs or no-break ones"),
        (SOURCE + SINK.replace("http://", ""), "sink.config.server: must be a URL"),
        (SOURCE + "schedule: daily", "schedule.cron: 'daily' is no cron expression"),
        (SOURCE + "---\n" + SOURCE, "several YAML documents"),
        ("", "not a recipe"),
        ("a: " + "[" * 50_000, "exceed"),
        ("a: &a [*a]", "exceeds 100 levels"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_mistake_is_named_with_its_file_and_key(load, text, message):
    with pytest.raises(RecipeError, match=r"recipe\.yml") as caught:
        load(text)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.yml", ("\ufeff" + SOURCE.replace("\n", "\r\n") + "sink:\r\nflags:\r\n").encode()),
        ("a.yaml", SOURCE.replace("file", "File").encode("utf-16")),
        ("a.json", b'\xef\xbb\xbf{"source": {"type": "file", "config": {"path": "in.json"}}}'),
        ("a.toml", b'[source]\ntype = "file"\nconfig.path = "in.json"'),
    ],
)
def test_every_way_of_saving_gives_the_same_recipe(load, name, content):
    recipe = load(content, name)
    assert (recipe.name, recipe.identity, recipe.sink) == ("a", "file in.json", None)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("a${SET_X}b", "a1b"),
        ("${UNSET_X:-fallback}", "fallback"),
        ("$SET_X", "1"),
        ("$UNSET_X", "$UNSET_X"),
        ("pa$SET_X", "pa$SET_X"),
        ("0123", "0123"),
        ("1.10", "1.10"),
        ("12345", "12345"),
        ("2024-01-02", "2024-01-02"),
    ],
)
def test_values_mean_what_was_typed(load, monkeypatch, typed, meant):
    monkeypatch.setenv("SET_X", "1")
    recipe = load(f"{SOURCE}{SINK}    token: {typed}")
    assert recipe.sink.config.token.get_secret_value() == meant


def test_a_to_file_key_becomes_a_private_file(load):
    recipe = load(f"{SOURCE}{SINK}    __DATAHUB_TO_FILE_ca_certificate_path: PEM")
    file = Path(recipe.sink.config.ca_certificate_path)
    assert (file.read_text(), file.stat().st_mode & 0o077) == ("PEM", 0)


def test_without_a_sink_datahubs_own_settings_apply(load, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("DATAHUB_SKIP_CONFIG")
    assert load(SOURCE).sink is None
    (tmp_path / ".datahubenv").write_text("gms:\n  server: http://127.0.0.1:2\n  token: ''\n")
    assert load(SOURCE).destination == "datahub-rest http://127.0.0.1:2"
    monkeypatch.setenv("DATAHUB_GMS_URL", "http://127.0.0.1:3")
    assert load(SOURCE).destination == "datahub-rest http://127.0.0.1:3"
    assert load(SOURCE + "sink: {type: blackhole}").sink is None


def test_in_a_folder_one_broken_recipe_spares_the_rest(tmp_path):
    files = {
        "a.yml": SOURCE,
        "b.yml": "source: [",
        "c.yml": "pipeline_name: a\n" + SOURCE,
        "in.json": "[]",
        "databricks.yml": "bundle: {}",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    loaded = load_recipes([tmp_path, tmp_path / "a.yml"])
    assert [(item.path.name, isinstance(item, BrokenRecipe)) for item in loaded] == [
        ("a.yml", False),
        ("b.yml", True),
        ("c.yml", True),
    ]
    assert "also called 'a'" in loaded[2].problem


@pytest.mark.parametrize("line", ["token: !hunter2-x", "token: *hunter2-x", "token: [hunter2-x]"])
def test_a_recipe_error_does_not_quote_a_secret(load, line):
    with pytest.raises(RecipeError) as caught:
        load(f"{SOURCE}{SINK}    {line}")
    assert "hunter2" not in str(caught.value)


def test_secrets_are_masked_in_each_spelling_but_common_words_are_spared():
    options = {"uri": "mysql://u:p%40ss-w0rd@db", "config": {"sasl.password": "datahub"}}
    scrub = Scrubber(find_secrets(options))
    text = "datahub-rest: p@ss-w0rd p%40ss-w0rd u:datahub@db"
    assert scrub(text) == "datahub-rest: *** *** u:***@db"


@given(st.text(min_size=1))
def test_any_name_gives_a_safe_slug(name):
    assert f"_{slug(name)}".isidentifier()
    assert slug(name).isascii()
    assert 0 < len(slug(name)) < 70
