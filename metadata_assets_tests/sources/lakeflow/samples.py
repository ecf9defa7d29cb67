"""Small definitions, and ways to read what the source makes of them."""

import json
from pathlib import Path

import metadata_assets.examples
from metadata_assets.common.report import Report
from metadata_assets.model import urns
from metadata_assets.model.batch import to_proposals
from metadata_assets.sources.base import Chunk, Unreadable
from metadata_assets.sources.lakeflow.config import LakeflowConfig
from metadata_assets.sources.lakeflow.reader import Reader

EXAMPLE = Path(metadata_assets.examples.__file__).with_name("recipes") / "lakeflow_shop.yml"
MSSQL = {"erp": {"platform": "mssql"}}

_PLACES = {
    "source_catalog": "Erp",
    "source_schema": "dbo",
    "destination_catalog": "main",
    "destination_schema": "raw",
}


def _present(section):
    return {key: value for key, value in section.items() if value is not None}


def table(name="Orders", **keys):
    return {"table": _present({**_PLACES, "source_table": name, **keys})}


def schema(**keys):
    return {"schema": _present({**_PLACES, **keys})}


def report(**keys):
    url = "https://wd.example.com/ccx/service/customreport2/acme/hr/Headcount?format=json"
    places = {"destination_catalog": "main", "destination_schema": "hr"}
    return {"report": _present({"source_url": url, "destination_table": "heads", **places, **keys})}


def pipeline(*objects, name="erp", **keys):
    """Combined CDC over the connection `erp`. A key given as None is left out."""
    definition = {"connection_name": "erp", "connector_type": "CDC"}
    definition = _present(definition | {"objects": list(objects) or [table()]} | keys)
    return {"name": name, "catalog": "main", "schema": "raw", "ingestion_definition": definition}


def through_gateway(gateway_id, *objects, **keys):
    source = {"connection_name": None, "connector_type": None, "ingestion_gateway_id": gateway_id}
    return pipeline(*objects, **(source | keys))


def from_foreign_catalog(*objects, **keys):
    source = {"connection_name": None, "connector_type": None}
    return pipeline(*objects, ingest_from_uc_foreign_catalog=True, **(source | keys))


def gateway(**keys):
    storage = {"gateway_storage_catalog": "main", "gateway_storage_schema": "staging"}
    return {"name": "gateway", "gateway_definition": {"connection_name": "erp", **storage, **keys}}


def bundle(**pipelines):
    return {"resources": {"pipelines": pipelines}}


def save(folder, document, name="pipeline.json"):
    """JSON is YAML too, so this serves for both."""
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document), encoding="utf-8")
    return str(path)


def short(dataset):
    key = urns.dataset_key(dataset)
    return f"{key.platform}:{key.name}" + ("" if key.env == "PROD" else f"@{key.env}")


class Aspects:
    def __init__(self, proposals):
        self.proposals = list(proposals)

    def values(self, aspect):
        return [json.loads(p.value) for p in self.proposals if p.aspect == aspect]

    @property
    def flows(self):
        return {info["name"]: info["customProperties"] for info in self.values("dataFlowInfo")}

    @property
    def flow(self):
        (properties,) = self.flows.values()
        return properties

    @property
    def jobs(self):
        """Each job's properties, by the last part of its destination."""
        properties = [info["customProperties"] for info in self.values("dataJobInfo")]
        return {found["destination"].rpartition(".")[2]: found for found in properties}

    @property
    def edges(self):
        return sorted(
            (short(source), short(destination))
            for lineage in self.values("dataJobInputOutput")
            for source in lineage["inputDatasets"]
            for destination in lineage["outputDatasets"]
        )

    @property
    def sources(self):
        return [source for source, _ in self.edges]

    @property
    def columns(self):
        return [
            (urns.components(edge["upstreams"][0])[1], urns.components(edge["downstreams"][0])[1])
            for lineage in self.values("dataJobInputOutput")
            for edge in lineage.get("fineGrainedLineages", [])
        ]

    @property
    def removed(self):
        return [p.urn for p in self.proposals if p.value == '{"removed":true}']


class Read(Aspects):
    """One reading, without the log, which is many times quicker than `sync`."""

    def __init__(self, **config):
        found = Report()
        items = list(Reader(LakeflowConfig(**config), found, {}, None).read())
        super().__init__(p for i in items if isinstance(i, Chunk) for p in to_proposals(i.batch))
        self.warnings = _text(found.warnings)
        reasons = [item.reason for item in items if isinstance(item, Unreadable)]
        self.problems = "\n".join(filter(None, [_text(found.failures), *reasons]))


def read_file(folder, document, **config):
    return Read(**{"path": save(folder, document), "connections": MSSQL, **config})


def _text(findings):
    return "\n".join(f"{text}: {'; '.join(found.examples)}" for text, found in findings.items())
