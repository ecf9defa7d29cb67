"""Promise 7: no secret reaches a file, the terminal or the UI, though servers repeat them."""

import json
import pkgutil
import re
from itertools import cycle
from typing import get_args

import pyarrow.parquet as pq
import pytest
from dagster._core.remote_origin import InProcessCodeLocationOrigin
from dagster._core.test_utils import InProcessTestWorkspaceLoadTarget
from dagster._core.types.loadable_target_origin import LoadableTargetOrigin
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster_graphql.test.utils import execute_dagster_graphql
from pydantic import BaseModel, SecretStr

from metadata_assets.cli.main import app
from metadata_assets.defs.instance import open_instance
from metadata_assets.pipeline.planning import find_need
from metadata_assets.recipes import registry
from metadata_assets.recipes.layout import RecipeLayout
from metadata_assets.recipes.loading import load_recipes
from metadata_assets.recipes.secrets import Scrubber
from metadata_assets_tests.faults import connectors
from metadata_assets_tests.running import open_pipeline, sync, write_recipe
from metadata_assets_tests.servers.aspect_table_migration import on_servers
from metadata_assets_tests.servers.database_server import USER
from metadata_assets_tests.servers.http_double import Reply

pytestmark = [pytest.mark.slow, *connectors.PYTEST_MARKS]

# The mark as it is, at each alignment in base 64, and any PEM key.
LEAK = re.compile(rb"PLANTED0MARK|UExBTlRFRDBNQVJL|QU5URUQwTUFS|TEFOVEVEME1B|PRIVATE KEY")

EVERYTHING = """
fragment entries on MetadataEntry {
  label ... on TextMetadataEntry { text } ... on MarkdownMetadataEntry { mdStr }
}
{
  assetNodes { assetKey { path } description metadataEntries { ...entries } }
  repositoriesOrError { ... on RepositoryConnection { nodes {
    sensors { name description } jobs { name description tags { value } }
  } } }
  runsOrError { ... on Runs { results { runConfigYaml tags { value } eventConnection { events {
    ... on MessageEvent { message }
    ... on DisplayableEvent { description metadataEntries { ...entries } }
    ... on AssetCheckEvaluationEvent { evaluation { metadataEntries { ...entries } } }
    ... on ErrorEvent { error { message stack errorChain { error { message stack } } } }
  } } } } }
}"""


@pytest.fixture
def planted(request, tmp_path):
    """A folder with a recipe for each source, the sources' servers, and the sinks'."""
    folder = tmp_path / "recipes"
    folder.mkdir()
    sources = {connect.__name__: connect(request) for connect in connectors.SOURCES}
    sinks = [connect(request) for connect in connectors.SINKS]
    for (name, source), sink in zip(sources.items(), cycle(sinks)):
        write_recipe(
            folder, source.type, source.config, (sink.type, sink.config), name, **source.top_level
        )
    return folder, [s.server for s in sources.values() if s.server], [s.server for s in sinks]


def declared_secrets(annotation):
    """(model, field) for each field typed as secret, however deep."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            if SecretStr in (field.annotation, *get_args(field.annotation)):
                yield annotation.__name__, name
            yield from declared_secrets(field.annotation)
    else:
        for argument in get_args(annotation):
            yield from declared_secrets(argument)


def filled_fields(options):
    if isinstance(options, BaseModel):
        for name, value in options:
            if value:
                yield type(options).__name__, name
                yield from filled_fields(value)


def assert_every_credential_is_planted(folder):
    plugins = map(pkgutil.resolve_name, [*registry.SOURCES.values(), *registry.SINKS.values()])
    models = [RecipeLayout, *(plugin.config_type for plugin in plugins)]
    filled = {
        field
        for recipe in load_recipes([folder])
        for options in (recipe.source.config, recipe.source.datahub_api, recipe.sink.config)
        for field in filled_fields(options)
    }
    assert {field for model in models for field in declared_secrets(model)} - filled == set()


def echo(status):
    def reply(request):
        headers = sorted(request.headers.items(), key=lambda item: item[0] != "Authorization")
        said = f"Refused: {' '.join(v for _, v in headers)} {request.query} {request.body[:900]}"
        names = ("message", "error", "error_description", "reason")
        return Reply(dict.fromkeys(names, said) | {"status": {"user_message": said}}, status)

    return reply


def set_fault(servers, fault):
    for server in servers:
        server.fault = fault


def leaks(content):
    return [content[max(m.start() - 150, 0) : m.end() + 20] for m in LEAK.finditer(content)][:3]


def assert_no_file_leaks(home):
    for path in filter(lambda path: path.is_file(), home.rglob("*")):
        assert (path, leaks(path.read_bytes())) == (path, [])
        if path.suffix == ".parquet":
            assert not leaks(str(pq.read_table(path).to_pylist()).encode()), path


def ask_the_ui(monkeypatch, folder):
    monkeypatch.setenv("METADATA_ASSETS_RECIPES", str(folder))
    code = LoadableTargetOrigin(module_name="metadata_assets.defs.code_location")
    target = InProcessTestWorkspaceLoadTarget(InProcessCodeLocationOrigin(code))
    with open_instance() as instance, WorkspaceProcessContext(instance, target) as workspace:
        reply = execute_dagster_graphql(workspace.create_request_context(), EVERYTHING)
    assert not reply.errors
    return json.dumps(reply.data)


def command(*arguments):
    return app(list(map(str, arguments)), standalone_mode=False)


def test_no_planted_secret_is_stored_or_shown(planted, home, capfd, monkeypatch):
    folder, sources, sinks = planted
    assert_every_credential_is_planted(folder)
    monkeypatch.setenv("METADATA_ASSETS_DEBUG", "1")

    set_fault([*sources, *sinks], echo(400))
    assert command("check", folder) == 1
    sensors_say = [find_need(open_pipeline(path), {}).reason for path in folder.iterdir()]
    assert not leaks("\n".join(sensors_say).encode())
    set_fault([*sources, *sinks], echo(401))
    for arguments in (["run", "--dry-run"], ["verify"], ["run"], ["status"]):
        assert command(*arguments, folder) == 1
    assert_no_file_leaks(home)

    set_fault(sources, lambda _: None)
    set_fault(sinks, echo(400))
    problems = [sync(path).problems for path in folder.iterdir()]
    assert not leaks("\n".join(problems).encode())
    assert command("run", "--dry-run", folder) == 0
    assert command("verify", folder) == 1
    assert_no_file_leaks(home)

    set_fault(sinks, lambda _: None)
    exit_code = command("run", folder)
    assert command("verify", folder) == 1  # nothing takes the Kafka sink's proposals to DataHub
    shown, printed = ask_the_ui(monkeypatch, folder), "".join(capfd.readouterr())

    assert not leaks(printed.encode())
    assert exit_code == 0, printed[-6000:]
    assert not leaks(shown.encode())
    assert_no_file_leaks(home)
    assert "***" in printed
    assert "***" in shown


@on_servers
def test_a_refused_database_login_is_told_without_its_password(
    aspect_table, tmp_path, home, capfd, monkeypatch
):
    monkeypatch.setenv("METADATA_ASSETS_DEBUG", "1")
    password, folder = f"{connectors.MARK} p@ss:/%'\"é", tmp_path / "recipes"
    url = aspect_table.engine.url.set(username=USER, password=password)
    bare = url._replace(password=None)
    places = {
        "field": aspect_table.config()["database_connection"] | {"password": password},
        "address": {"sqlalchemy_uri": url.render_as_string(False)},
        "query": {"sqlalchemy_uri": str(bare.set(query={"password": password}))},
        "driver": {
            "sqlalchemy_uri": str(bare),
            "options": {"connect_args": {"password": password}},
        },
    }
    folder.mkdir()
    for name, connection in places.items():
        sink = "file", {"filename": str(tmp_path / f"{name}.json")}
        write_recipe(folder, "datahub", {"database_connection": connection}, sink, name)

    for arguments in (["check"], ["run", "--dry-run"], ["verify"], ["run"], ["status"]):
        assert command(*arguments, folder) == 1
        printed = "".join(capfd.readouterr())
        assert not leaks(printed.encode())
        assert len(re.findall("authentication failed|Access denied", printed)) >= len(places)
    assert not leaks(ask_the_ui(monkeypatch, folder).encode())
    assert_no_file_leaks(home)


def test_a_token_is_masked_when_it_is_cut_short_or_was_issued_to_us():
    scrub = Scrubber(["Bearer eyJhbGciOiJI.payload.signature", "sqlite:///a/long/path/to/old.db"])
    assert scrub("refused eyJhbGciOiJI.payl… in /a/long/path") == "refused ***… in /a/long/path"
    assert scrub("Basic cmVhZGVyOnMzY3JldC13b3Jk") == "Basic ***"
    assert scrub("Basic authentication failed") == "Basic authentication failed"
