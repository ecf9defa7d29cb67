"""Recipes that publish to the double, and short ways to look at what it then holds."""

import json

import yaml

from metadata_assets.model.urns import dataset_urn
from metadata_assets_tests.running import sync, write_recipe
from metadata_assets_tests.servers.openmetadata_double import TOKEN
from metadata_assets_tests.sources.dbt import samples

SERVICE = "warehouse"
CASES = "dataQuality/testCases"


def fqn(name):
    return f"{SERVICE}.db.main.{name}"


def tags(entity):
    return {label["tagFQN"] for label in entity.get("tags", [])}


def owners(entity):
    return {owner["name"] for owner in entity["owners"]}


def column(table, name):
    return next(column for column in table["columns"] if column["name"] == name)


def edges(double):
    """{("parent", "child"): {("column", "column"), ...}}, by the last part of each name."""

    def last(name):
        return name.rpartition(".")[2]

    return {
        (last(start), last(end)): {
            (last(source), last(item["toColumn"]))
            for item in details["columnsLineage"]
            for source in item["fromColumns"]
        }
        for (start, end), details in double.edges().items()
    }


def assert_settles(recipe, double):
    run = sync(recipe)
    assert not (run.problems or run.set_aside)
    double.requests.clear()
    # A resend plans every entity again, which is a harder test than a run with nothing new.
    assert sync(recipe, resend=True).sent == run.sent
    assert not double.writes
    return run


def workflow(url, location, service=SERVICE, **options):
    """A file as OpenMetadata's own documentation shows it."""
    server = {
        "hostPort": f"{url}/api",
        "authProvider": "openmetadata",
        "securityConfig": {"jwtToken": TOKEN},
    }
    config = {"type": "DBT", "dbtConfigSource": location, **options}
    return {
        "source": {"type": "dbt", "serviceName": service, "sourceConfig": {"config": config}},
        "sink": {"type": "metadata-rest", "config": {}},
        "workflowConfig": {"loggerLevel": "INFO", "openMetadataServerConfig": server},
    }


def local_files(folder):
    keys = {
        "manifest": "dbtManifestFilePath",
        "catalog": "dbtCatalogFilePath",
        "run_results": "dbtRunResultsFilePath",
        "sources": "dbtSourcesFilePath",
    }
    paths = {key: folder / f"{name}.json" for name, key in keys.items()}
    return {"dbtConfigType": "local"} | {k: str(p) for k, p in paths.items() if p.exists()}


def save_workflow(folder, document):
    path = folder / "workflow.yaml"
    path.write_text(yaml.safe_dump(document))
    return path


def add_warehouse(double, folder):
    """Create a project's tables as a warehouse connector would, spelt as its catalog has them."""
    manifest = json.loads((folder / "manifest.json").read_bytes())
    path = folder / "catalog.json"
    catalog = json.loads(path.read_bytes()) if path.exists() else {"nodes": {}, "sources": {}}
    stored = catalog["nodes"] | catalog["sources"]
    seen = set()
    for id_, node in (manifest["nodes"] | manifest["sources"]).items():
        is_table = node["resource_type"] in ("model", "seed", "snapshot", "source")
        if not is_table or node["config"].get("materialized") == "ephemeral":
            continue
        name = node.get("identifier") or node.get("alias") or node["name"]
        place = [node["database"] or "default", node["schema"], name]
        if (key := ".".join(place).lower()) not in seen:
            seen.add(key)
            double.add_table([SERVICE, *place], list(stored.get(id_, node)["columns"]))


class Project:
    """A dbt project that a workflow file publishes."""

    def __init__(self, folder, double):
        self.folder, self.double = folder, double

    def add_tables(self, *names, columns=("id", "amount")):
        for name in names:
            self.double.add_table(fqn(name), columns)

    def save(self, *nodes, results=None, **options):
        (self.folder / "manifest.json").write_bytes(samples.manifest(*nodes))
        if results:
            (self.folder / "run_results.json").write_bytes(results)
        document = workflow(self.double.url, local_files(self.folder), **options)
        return save_workflow(self.folder, document)

    def publish(self, *nodes, **options):
        run = sync(self.save(*nodes, **options))
        assert not run.problems
        assert not run.set_aside
        return run

    def table(self, name):
        return self.double.table(fqn(name))


def table_urn(name, platform="postgres", env="PROD"):
    return dataset_urn(platform, name if "." in name else f"db.main.{name}", env)


def schema(*fields):
    """Each field is a path, or a path and its native and DataHub types."""
    triples = [(field, "text", "String") if isinstance(field, str) else field for field in fields]
    return {
        "fields": [
            {
                "fieldPath": path,
                "nativeDataType": native,
                "type": {"type": {f"com.linkedin.schema.{kind}Type": {}}},
            }
            for path, native, kind in triples
        ]
    }


def upstreams(*urns):
    return {"upstreams": [{"dataset": urn, "type": "TRANSFORMED"} for urn in urns]}


def records(urn, change_type="UPSERT", **aspects):
    return [
        {"entityUrn": urn, "aspectName": name, "changeType": change_type, "aspect": {"json": value}}
        for name, value in aspects.items()
    ]


def file_recipe(folder, sink, *entities):
    path = folder / "metadata.json"
    path.write_text(json.dumps([record for entity in entities for record in entity]))
    return write_recipe(folder, "file", {"path": str(path)}, sink)
