"""One dbt workflow file, run by us and by `metadata ingest`, each against its own double.

python -m benchmarks.openmetadata [MODELS...]
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.dbt import LEAST_SHARE, build_project
from benchmarks.harness import ours, show, timed
from metadata_assets_tests.servers.openmetadata_double import OpenMetadataDouble
from metadata_assets_tests.servers.support import TOOLS
from metadata_assets_tests.sinks.openmetadata import support

LATENCY_SECONDS = 0.02
RAN_AT = "2025-03-01T12:00:00.000000Z"


def build_workflow_project(folder, models):
    """The dbt benchmark's project, after a `dbt test` in which one test in ten failed."""
    # OpenMetadata's parser refuses a manifest that mixes the nodes of two dbt versions.
    build_project(folder, models, templates=["netsuite-postgres-v8"])
    manifest = json.loads((folder / "manifest.json").read_bytes())
    tests = [id_ for id_, node in manifest["nodes"].items() if node["resource_type"] == "test"]
    results = [
        {
            "unique_id": id_,
            "status": "pass" if number % 10 else "fail",
            "message": None if number % 10 else "Got 3 results, configured to fail if != 0",
            "failures": 0 if number % 10 else 3,
            "timing": [{"name": "execute", "started_at": RAN_AT, "completed_at": RAN_AT}],
            "thread_id": "Thread-1",
            "execution_time": 0.1,
            "adapter_response": {},
        }
        for number, id_ in enumerate(tests)
    ]
    version = "https://schemas.getdbt.com/dbt/run-results/v4.json"
    metadata = {"dbt_schema_version": version, "generated_at": RAN_AT, "invocation_id": "run"}
    document = {"metadata": metadata, "results": results, "elapsed_time": 1.0, "args": {}}
    (folder / "run_results.json").write_text(json.dumps(document))


def findings(double):
    tables = double.all("tables")
    return {
        "data models": {fqn for fqn, table in tables.items() if "dataModel" in table},
        "descriptions": {
            (item["fullyQualifiedName"], item["description"].strip())
            for table in tables.values()
            for item in (table, *table["columns"])
            if item.get("description")
        },
        "edges": set(double.edges()),
        "test results": {
            (fqn, result["testCaseStatus"])
            for fqn in double.all(support.CASES)
            for result in double.results(fqn)
        },
    }


def publish(folder, run):
    with OpenMetadataDouble() as double:
        support.add_warehouse(double, folder)
        double.latency_seconds = LATENCY_SECONDS
        document = support.workflow(double.url, support.local_files(folder))
        return run(support.save_workflow(folder, document), double), findings(double)


def time_project(folder, models):
    def run_ours(workflow, double):
        return ours("run", workflow, home=folder / "home", destination=double)

    def run_peer(workflow, double):
        command = [TOOLS / "openmetadata/bin/metadata", "ingest", "-c", workflow]
        return timed(command, folder, double)

    build_workflow_project(folder, models)
    (our_timing, found), (peer_timing, expected) = (
        publish(folder, r) for r in (run_ours, run_peer)
    )
    for kind, theirs in expected.items():
        shared = len(found[kind] & theirs)
        print(
            f"{kind}: we have {len(found[kind]):,}, with {shared:,} of the peer's {len(theirs):,}"
        )
        if not theirs or shared < LEAST_SHARE * len(theirs):
            sys.exit(f"The outputs differ, for example in {sorted(theirs - found[kind])[:5]}")
    show(f"dbt to OpenMetadata, {models:,} models, 20 ms a request", our_timing, peer_timing)


if __name__ == "__main__":
    for argument in sys.argv[1:] or ["1000"]:
        with tempfile.TemporaryDirectory() as scratch:
            time_project(Path(scratch), int(argument))
