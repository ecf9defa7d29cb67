"""The dbt source beside `datahub ingest`, column lineage on, each writing a file.

python -m benchmarks.dbt [MODELS...]    a first run, and a rerun after one model changed
python -m benchmarks.dbt corpus         how much of the peer's output we find in each real project
"""

import gzip
import json
import sys
import tempfile
from graphlib import TopologicalSorter
from itertools import count, cycle
from pathlib import Path

from benchmarks.harness import datahub_ingest, ours, show
from metadata_assets_tests.running import write_recipe
from metadata_assets_tests.servers.support import corpus
from metadata_assets_tests.sources.dbt.parity import Findings, unpack

# Their SQL is valid on Redshift. The words are those that set one copy apart from the next.
TEMPLATES = {"netsuite-postgres-v8": "netsuite", "shopify-redshift-v11": "shopify"}
LEAST_SHARE = 0.98


def _copy(name, number):
    """A real project with its packages, schemas, tables and one common column renamed."""
    word = TEMPLATES[name]
    for artifact in ("manifest", "catalog"):
        text = gzip.decompress(corpus(f"dbt/{name}/{artifact}.json.gz").read_bytes()).decode()
        text = text.replace(word, f"c{number}{word}").replace("_synced", f"_synced_{number}")
        yield json.loads(text)


def build_project(folder, models, templates=TEMPLATES):
    """Writes a manifest and catalog with that many models, and returns the recipe's options."""
    merged = None
    for number, name in zip(count(), cycle(templates), strict=False):
        manifest, catalog = _copy(name, number)
        nodes = manifest["nodes"]
        parents = {id_: node["depends_on"].get("nodes", []) for id_, node in nodes.items()}
        for id_ in filter(nodes.__contains__, list(TopologicalSorter(parents).static_order())):
            is_model = nodes[id_]["resource_type"] == "model"
            is_orphan = any(p not in nodes and p not in manifest["sources"] for p in parents[id_])
            if is_orphan or (is_model and not models):
                del nodes[id_]
            else:
                models -= is_model
        merged = merged or (manifest, catalog)
        for whole, part in zip(merged, (manifest, catalog), strict=True):
            for section in ("nodes", "sources"):
                whole[section] |= part[section]
        if not models:
            break
    merged[0]["metadata"]["adapter_type"] = "redshift"
    config = {"target_platform": "redshift", "write_semantics": "OVERRIDE"}
    for artifact, document in zip(("manifest", "catalog"), merged, strict=True):
        config[f"{artifact}_path"] = str(folder / f"{artifact}.json")
        (folder / f"{artifact}.json").write_text(json.dumps(document))
    return config


def change_one_model(folder):
    manifest = json.loads((folder / "manifest.json").read_bytes())
    node = [node for node in manifest["nodes"].values() if node["resource_type"] == "model"][-1]
    for key in ("raw_code", "compiled_code"):
        node[key] = f"select *, 1 as added from (\n{node[key]}\n) as wrapped"
    (folder / "manifest.json").write_text(json.dumps(manifest))


def run_both(folder, config):
    """Each tool's timing, and what each found."""
    recipes = {
        who: write_recipe(folder, "dbt", config, ("file", {"filename": f"{who}.out.json"}), who)
        for who in ("ours", "peer")
    }
    timings = ours("run", recipes["ours"], home=folder / "home"), datahub_ingest(recipes["peer"])
    return timings, [Findings.in_file(folder / f"{who}.out.json") for who in recipes]


def time_project(folder, models):
    config = build_project(folder, models)
    for case in ("first run", "rerun after one change"):
        timings, (found, expected) = run_both(folder, config)
        if min(shares := found.share_of(expected)) < LEAST_SHARE:
            sys.exit(f"We found only {shares} of the peer's entities and column edges.")
        show(f"dbt, {models:,} models, {case}", *timings)
        change_one_model(folder)


def fill_catalog(folder, config):
    """Adds the columns that we inferred for uncatalogued models.

    Given only some of a table's columns, the peer links the others to whichever it knows.
    """
    path = folder / "catalog.json"
    empty = {"metadata": {}, "nodes": {}, "sources": {}}
    catalog = json.loads(path.read_bytes()) if path.exists() else empty
    rows = json.loads((folder / "ours.out.json").read_bytes())
    schemas = [row["aspect"]["json"] for row in rows if row["aspectName"] == "schemaMetadata"]
    missing = {
        schema["schemaName"]: [field["fieldPath"] for field in schema["fields"]]
        for schema in schemas
        if schema["schemaName"].startswith("model.")
        and schema["schemaName"] not in catalog["nodes"]
    }
    for id_, names in missing.items():
        columns = {name: {"name": name, "type": "", "index": n} for n, name in enumerate(names)}
        catalog["nodes"][id_] = {"metadata": {"type": "table"}, "columns": columns}
    path.write_text(json.dumps(catalog))
    config["catalog_path"] = str(path)


def compare_corpus(scratch):
    def compare(label):
        _, (found, expected) = run_both(folder, config)
        entities, edges = found.share_of(expected)
        counts = (
            f"{len(expected.column_edges):,} column edges (we have {len(found.column_edges):,})"
        )
        print(f"{label}: {entities:.1%} of entities, {edges:.1%} of {counts}", flush=True)
        return edges

    for project in sorted(corpus("dbt").glob("*/")):
        folder = scratch / project.name
        config = unpack(project.name, folder)
        if compare(project.name) < LEAST_SHARE:
            fill_catalog(folder, config)
            compare("  with every model in the catalog")


if __name__ == "__main__":
    for argument in sys.argv[1:] or ["100", "1000"]:
        with tempfile.TemporaryDirectory() as scratch:
            if argument == "corpus":
                compare_corpus(Path(scratch))
            else:
                time_project(Path(scratch), int(argument))
