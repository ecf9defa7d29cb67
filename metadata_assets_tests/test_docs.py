"""The manual's recipes load and run, and its links lead somewhere."""

import re
import shutil
from pathlib import Path

import pytest
import yaml

from metadata_assets.examples.install import PACKAGED
from metadata_assets.recipes.loading import load_recipe
from metadata_assets_tests.recipes.editor import flagged
from metadata_assets_tests.running import sync
from metadata_assets_tests.servers import dbt_cloud_double
from metadata_assets_tests.servers.aspect_table import AspectTable

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
ARTIFACTS = PACKAGED / "dbt_shop/artifacts"
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
DATASET = "urn:li:dataset:(urn:li:dataPlatform:snowflake,shop.sales.orders,PROD)"
RAW_ORDERS = "shop.raw.orders"
METADATA = f"""[{{"entityUrn": "{DATASET}", "aspectName": "datasetProperties",
    "aspect": {{"json": {{"name": "orders"}}}}}}]"""


def name_of(page):
    return str(page.relative_to(ROOT))


def find_recipes():
    """A sink that is shown alone gets a source."""
    for page in PAGES:
        blocks = FENCED.findall(page.read_text("utf-8"))
        for number, (language, text) in enumerate(blocks, 1):
            if language in ("yaml", "yml") and re.search(r"^(source|sink):", text, re.M):
                source = {"type": "file", "config": {"path": "metadata.json"}}
                yield f"{name_of(page)}:{number}", {"source": source} | yaml.safe_load(text)


RECIPES = dict(find_recipes())


def has_stand_ins(recipe):
    """Kafka and object stores have slow servers, and tests of their own."""
    return not re.search(r"kafka_connection|datahub-kafka|dbtPrefixConfig|(s3|gs)://", str(recipe))


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(recipe):
        text = yaml.safe_dump(recipe)
        for variable in re.findall(r"\$\{(\w+)\}", text):
            monkeypatch.setenv(variable, f"value-of-{variable}")
        (tmp_path / "recipe.yml").write_text(text)
        return tmp_path / "recipe.yml"

    return save


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_loads_and_an_editor_flags_nothing(save, name):
    assert load_recipe(save(RECIPES[name])).source_type == RECIPES[name]["source"]["type"]
    assert flagged(RECIPES[name]) == []


class StandIns:
    """Puts files where a recipe looks for them, and doubles in place of its servers."""

    def __init__(self, fixture):
        self._fixture = fixture

    def for_recipe(self, recipe):
        recipe = yaml.safe_load(yaml.safe_dump(recipe))
        shutil.copytree(ARTIFACTS, "target")
        if "workflowConfig" in recipe:
            server = recipe["workflowConfig"]["openMetadataServerConfig"]
            double = self._fixture("openmetadata")
            double.add_table(f"{recipe['source']['serviceName']}.{RAW_ORDERS}", ["order_id"])
            server |= {
                "hostPort": f"{double.url}/api",
                "securityConfig": {"jwtToken": double.token},
            }
            return recipe
        source, sink = recipe["source"], recipe.get("sink", {})
        source["config"] |= getattr(self, source["type"].replace("-", "_"))(source["config"])
        if "datahub_api" in recipe:
            recipe["datahub_api"]["server"] = self._fixture("datahub").url
        if sink.get("type") == "datahub-rest":
            sink["config"]["server"] = self._fixture("datahub").url
        elif sink.get("type") == "openmetadata":
            sink["config"] |= self._fixture("openmetadata").sink()[1]
        return recipe

    def file(self, config):
        path = Path(config["path"].replace("*", "all"))
        path.parent.mkdir(exist_ok=True)
        path.write_text(METADATA)
        return {}

    def dbt(self, config):
        return {}

    def dbt_cloud(self, config):
        double = self._fixture("dbt_cloud")
        artifacts = {file.name: file.read_bytes() for file in ARTIFACTS.iterdir()}
        double.add_run(artifacts, project=config["project_id"], job=config["job_id"])
        account = dbt_cloud_double.ACCOUNT
        return {"access_url": double.url, "token": double.token, "account_id": account}

    def datahub(self, config):
        if config.get("pull_from_datahub_api"):
            self._fixture("datahub").put(DATASET, "status", {"removed": False})
            return {}
        table = AspectTable(Path("old.db").absolute())
        table.write(DATASET, "status", {"removed": False})
        return table.config()

    def pulsar(self, config):
        double = self._fixture("pulsar")
        double.create("persistent://shop/sales/orders")
        return {"web_service_url": double.url}

    def lakeflow(self, config):
        if "path" in config:
            shutil.copytree(PACKAGED / "lakeflow_shop", config["path"])
            return {}
        double = self._fixture("workspace")
        table = {
            "source_table": "orders",
            "destination_catalog": "shop",
            "destination_schema": "raw",
        }
        table |= {"source_catalog": "erp", "source_schema": "dbo"}
        definition = {"connection_name": "erp", "objects": [{"table": table}]}
        double.add_pipeline({"name": "orders", "ingestion_definition": definition})
        return double.config


@pytest.mark.parametrize("name", [name for name in RECIPES if has_stand_ins(RECIPES[name])])
def test_a_recipe_runs(save, request, name):
    recipe = StandIns(request.getfixturevalue).for_recipe(RECIPES[name])
    addresses = set(re.findall(r"\w+://([^/:']+)", str(recipe)))
    assert addresses <= {"127.0.0.1"}, "give this recipe's server a stand-in"
    synced = sync(save(recipe))
    assert (synced.problems, list(synced.set_aside)) == ("", [])
    assert synced.logged > 0
    assert synced.sent > 0 or "sink" not in recipe


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_relative_links_resolve(page):
    links = set(re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)))
    assert [link for link in sorted(links) if not leads_somewhere(page, link)] == []
