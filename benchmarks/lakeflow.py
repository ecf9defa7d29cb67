"""Reading Lakeflow Connect bundles. No peer exists, so the baseline is our own run of one table.

Usage: python -m benchmarks.lakeflow [COPIES...], in copies of the corpus's 2,000-table bundle.
"""

import sys
import tempfile
from pathlib import Path

import pyarrow.dataset as ds
import yaml

from benchmarks.harness import ours, show
from metadata_assets_tests.running import write_recipe
from metadata_assets_tests.servers.support import CORPUS

BUNDLE = CORPUS / "lakeflow/sqlserver-large"
RUNS = 3
OPTIONS = {
    "variables": {
        "resources.schemas.final_saas_db.catalog_name": "main",
        "resources.schemas.final_saas_db.name": "raw",
    },
    "connections": {f"conn_{number}": {"platform": "mssql"} for number in range(1, 5)},
}


def build_bundle(folder, copies):
    """Each copy has its own pipeline and table names. With no copies, one table is kept."""
    folder.mkdir()
    (folder / "gateways.yml").write_bytes((BUNDLE / "gateways.yml").read_bytes())
    text = (BUNDLE / "pipelines.yml").read_text(encoding="utf-8")
    for copy in range(copies):
        varied = text.replace("_ingestion_", f"_ingestion_{copy}_").replace("tbl_", f"tbl_{copy}_")
        (folder / f"pipelines_{copy}.yml").write_text(varied, encoding="utf-8")
    if copies:
        return copies * text.count("- table:")
    key, first = next(iter(yaml.load(text, yaml.CSafeLoader)["resources"]["pipelines"].items()))
    del first["ingestion_definition"]["objects"][1:]
    (folder / "pipelines.yml").write_text(
        yaml.safe_dump({"resources": {"pipelines": {key: first}}})
    )
    return 1


def measure(folder, copies):
    """The number of tables, and the median of some first runs."""
    tables = build_bundle(folder / f"bundle_{copies}", copies)
    recipe = write_recipe(folder, "lakeflow", {"path": f"bundle_{copies}", **OPTIONS})
    homes = [folder / f"home_{copies}_{run}" for run in range(RUNS)]
    timings = sorted((ours("run", recipe, home=home) for home in homes), key=lambda t: t.seconds)
    log = ds.dataset(list(homes[0].rglob("*.parquet")))
    lineage = log.to_table(["value"], ds.field("aspect") == "dataJobInputOutput")["value"]
    if sum("dataPlatform:mssql" in value for value in lineage.to_pylist()) != tables:
        sys.exit(f"The log lacks the lineage of some of the {tables:,} tables.")
    return tables, timings[RUNS // 2]


def main(sizes):
    with tempfile.TemporaryDirectory() as scratch:
        _, baseline = measure(Path(scratch), 0)
        for copies in sizes:
            tables, timing = measure(Path(scratch), copies)
            show(f"lakeflow, {tables:,} tables", timing, baseline, "one table")
            print(
                f"  each further table: {(timing.seconds - baseline.seconds) / tables * 1e6:.0f} µs"
            )


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [1, 10])
