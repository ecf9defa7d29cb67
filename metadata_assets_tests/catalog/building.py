"""Small catalogs, written in a few words."""

import json

from metadata_assets.catalog.lineage import walk
from metadata_assets.catalog.nodes import open_catalog
from metadata_assets.catalog.search import resolve
from metadata_assets.model.batch import PATCH, Proposal
from metadata_assets.model.urns import dataset_urn, field_urn
from metadata_assets.store.store import Store
from metadata_assets_tests.pipeline.fakes import MemorySource, memory_pipeline
from metadata_assets_tests.running import sync, write_recipe

DASHBOARD = "urn:li:dashboard:(looker,7)"
JOB = "urn:li:dataJob:(urn:li:dataFlow:(lakeflow,shop,PROD),copy_orders)"


def urn(name):
    """`platform:name`, or just the name of a Hive table."""
    platform, _, rest = name.rpartition(":")
    return name if name.startswith("urn:") else dataset_urn(platform or "hive", rest)


def aspect(name, aspect_name, /, **value):
    return Proposal(urn(name), aspect_name, json.dumps(value))


def patch(name, aspect_name, *operations):
    return Proposal(urn(name), aspect_name, json.dumps(operations), PATCH)


def status(name, removed=False):
    return aspect(name, "status", removed=removed)


def schema(name, /, **types):
    fields = [{"fieldPath": path, "nativeDataType": type_} for path, type_ in types.items()]
    return aspect(name, "schemaMetadata", fields=fields)


def owned(name, *users):
    owners = [{"owner": f"urn:li:corpuser:{user}", "type": "DATAOWNER"} for user in users]
    return aspect(name, "ownership", owners=owners)


def column_edges(source, target, columns):
    return [
        {"upstreams": [field_urn(urn(source), old)], "downstreams": [field_urn(urn(target), new)]}
        for new, old in columns.items()
    ]


def made_from(name, /, *sources, **columns):
    """Each keyword is a column, and its value the column of the first source that feeds it."""
    return aspect(
        name,
        "upstreamLineage",
        upstreams=[{"dataset": urn(source), "type": "TRANSFORMED"} for source in sources],
        fineGrainedLineages=column_edges(sources[0], name, columns) if columns else [],
    )


def shop():
    """A source table, a copy job, a dbt source and model with their twins, and a dashboard."""
    source, bronze, model = "mssql:shop.dbo.orders", "main.bronze.orders", "main.gold.revenue"
    return [
        schema(source, OrderID="int", Total="money", Note="text"),
        status(source),
        aspect(JOB, "dataJobInfo", name="Copy orders"),
        aspect(
            JOB,
            "dataJobInputOutput",
            inputDatasets=[urn(source)],
            outputDatasets=[urn(f"databricks:{bronze}")],
            fineGrainedLineages=column_edges(
                source, f"databricks:{bronze}", {"orderid": "OrderID", "total": "Total"}
            ),
        ),
        aspect(f"dbt:{bronze}", "subTypes", typeNames=["Source"]),
        made_from(f"dbt:{bronze}", f"databricks:{bronze}"),
        aspect(f"dbt:{model}", "subTypes", typeNames=["Model"]),
        aspect(
            f"dbt:{model}",
            "datasetProperties",
            name="revenue",
            customProperties={"dagster_asset_key": '["gold", "revenue"]'},
        ),
        status(f"dbt:{model}"),
        schema(f"dbt:{model}", amount="decimal"),
        owned(f"dbt:{model}", "finance@example.com"),
        made_from(f"dbt:{model}", f"dbt:{bronze}", amount="TOTAL"),
        made_from(f"databricks:{model}", f"dbt:{model}", amount="amount"),
        aspect(DASHBOARD, "dashboardInfo", title="Sales", datasets=[urn(f"databricks:{model}")]),
        owned(DASHBOARD, "analytics"),
    ]


def ingest(*proposals, recipe="recipe"):
    """Log these, on top of whatever the recipe has logged before."""
    synced = sync(memory_pipeline(MemorySource(proposals, mirrors=True), name=recipe))
    assert not synced.problems
    return synced.pipeline


def file_recipe(folder, proposals):
    """A recipe for the real command, which reads these. Call it again to change them."""
    records = [
        {"entityUrn": p.urn, "aspectName": p.aspect, "aspect": {"json": json.loads(p.value)}}
        for p in proposals
    ]
    (folder / "aspects.json").write_text(json.dumps(records), encoding="utf-8")
    return write_recipe(folder, "file", {"path": str(folder / "aspects.json")})


def catalog():
    return open_catalog(Store())


def reached(name, direction, **options):
    with catalog() as opened:
        found = walk(opened, resolve(opened, name), direction, **{"limit": 100, **options})
    return [step.name for step in found.steps if not step.is_repeat]
