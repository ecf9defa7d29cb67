"""Small dbt artifacts, and a way to look at what a run logged."""

import json
from collections import defaultdict
from unittest.mock import patch

from metadata_assets.examples.install import PACKAGED
from metadata_assets.model.urns import components, dataset_key, dataset_urn, entity_type
from metadata_assets.pipeline.planning import poll
from metadata_assets.sources.dbt import arrival

EXAMPLE = PACKAGED / "dbt_shop"
NOON = "2025-03-01T12:00:00Z"


def dbt_urn(name, instance=None):
    return dataset_urn("dbt", f"db.main.{name}", instance=instance)


def table_urn(name, platform="postgres"):
    return dataset_urn(platform, f"db.main.{name}")


def model(name, sql=None, parents=(), kind="model", columns=(), **fields):
    """`columns` are names, or whole entries."""
    entries = [{"name": column} if isinstance(column, str) else column for column in columns]
    return {
        "unique_id": f"{kind}.shop.{name}",
        "resource_type": kind,
        "name": name,
        "database": "db",
        "schema": "main",
        "package_name": "shop",
        "original_file_path": f"models/{name}.sql",
        "config": {"materialized": "table"},
        "depends_on": {"nodes": [parent["unique_id"] for parent in parents]},
        "columns": {entry["name"]: entry for entry in entries},
        "raw_code": f"select * from the_{name}_macro" if kind in ("model", "snapshot") else "",
        "compiled_code": sql,
    } | fields


def source(name, **fields):
    defaults = {"unique_id": f"source.shop.raw.{name}", "source_name": "raw", "config": {}}
    return model(name, kind="source", **defaults | fields)


def check(test_type, *parents, column="id", arguments=None, **fields):
    """A generic test of the last parent."""
    tested = parents[-1]["name"]
    jinja = f"{{{{ get_where_subquery(ref('{tested}')) }}}}"
    kwargs = {"column_name": column, "model": jinja} | (arguments or {})
    metadata = {"name": test_type, "kwargs": kwargs}
    name = f"{test_type}_{tested}_{column}"
    return model(name, parents=parents, kind="test", test_metadata=metadata, config={}) | fields


def _metadata(kind, **fields):
    schema = f"https://schemas.getdbt.com/dbt/{kind}/v12.json"
    return {"dbt_schema_version": schema, "dbt_version": "1.10.0", "generated_at": NOON} | fields


def manifest(*nodes, adapter="postgres", project="shop"):
    sections = defaultdict(dict, nodes={})
    for node in nodes:
        kind = node["resource_type"]
        has_section = kind in ("source", "exposure", "metric", "semantic_model")
        sections[f"{kind}s" if has_section else "nodes"][node["unique_id"]] = node
    metadata = _metadata("manifest", adapter_type=adapter, project_name=project)
    return json.dumps({"metadata": metadata, **sections}).encode()


def catalog(*tables, generated_at=NOON, rows=None):
    """Each table is a node and its column types by name."""
    stats = {"row_count": {"value": rows, "include": True}} if rows else {}
    nodes = {
        node["unique_id"]: {
            "metadata": {"type": "BASE TABLE"},
            "stats": stats,
            "columns": {
                name: {"name": name, "type": type_, "index": index}
                for index, (name, type_) in enumerate(columns.items())
            },
        }
        for node, columns in tables
    }
    metadata = _metadata("catalog", generated_at=generated_at)
    return json.dumps({"metadata": metadata, "nodes": nodes, "sources": {}}).encode()


def results(*outcomes, which="build", at=NOON, kind="run-results", **fields):
    """Each outcome is a node and its status."""
    timing = [{"name": "execute", "started_at": at, "completed_at": at}]
    entries = [
        {"unique_id": node["unique_id"], "status": status, "timing": timing, "message": None}
        | fields
        for node, status in outcomes
    ]
    metadata = _metadata(kind, invocation_id=f"run-{at}", generated_at=at)
    return json.dumps({"metadata": metadata, "results": entries, "args": {"which": which}}).encode()


def has_news(pipeline):
    """Whether a sensor launches a run, if need be after waiting for more uploads."""
    with patch.object(arrival, "QUIET_SECONDS", 0):
        return poll(pipeline, pipeline.streams["aspects"], {}).changed


class Logged:
    """The log's present state after a run."""

    def __init__(self, synced):
        self.run = synced
        self._values = defaultdict(list)
        for row in synced.current():
            self._values[row.urn, row.aspect].append(json.loads(row.value))

    def get(self, urn, aspect):
        return self._values.get((urn, aspect), [None])[-1]

    def every(self, aspect):
        return [v for (_, name), values in self._values.items() if name == aspect for v in values]

    def urns(self, kind):
        statuses = [urn for urn, name in self._values if name == "status"]
        alive = [urn for urn in statuses if not self.get(urn, "status")["removed"]]
        return {urn for urn in alive if entity_type(urn) == kind}

    def names(self):
        """The last part of each live dbt dataset's name."""
        return {_short(urn) for urn in self.urns("dataset")}

    def fields(self, urn):
        return {field["fieldPath"]: field for field in self.get(urn, "schemaMetadata")["fields"]}

    def upstreams(self, urn):
        lineage = self.get(urn, "upstreamLineage") or {"upstreams": []}
        return {upstream["dataset"] for upstream in lineage["upstreams"]}

    def edges(self, urn):
        """{column: {"table.column", ...}}"""
        return {
            components(edge["downstreams"][0])[1]: {
                f"{_short(table)}.{column}" for table, column in map(components, edge["upstreams"])
            }
            for edge in self.get(urn, "upstreamLineage").get("fineGrainedLineages", [])
        }

    def tags(self, urn):
        tags = (self.get(urn, "globalTags") or {"tags": []})["tags"]
        return {tag["tag"].removeprefix("urn:li:tag:") for tag in tags}

    def outcomes(self):
        """DataHub's and dbt's word for each result, oldest first."""
        events = sorted(self.every("assertionRunEvent"), key=lambda event: event["timestampMillis"])
        return [(e["result"]["type"], e["result"]["nativeResults"]["status"]) for e in events]


def _short(urn):
    return dataset_key(urn).name.rpartition(".")[2]
