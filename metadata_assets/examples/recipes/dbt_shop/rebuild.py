"""Builds this project with dbt-duckdb in a scratch folder, and refreshes `artifacts/`.

Run it with a Python that has dbt-duckdb: python rebuild.py
"""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path

import duckdb
from dbt.cli.main import dbtRunner

PROJECT = Path(__file__).resolve().parent


def run(command: str, *artifacts: str) -> None:
    outcome = dbtRunner().invoke([*command.split(), "--quiet", "--profiles-dir", "."])
    if outcome.exception:
        raise outcome.exception
    for name in artifacts:
        document = json.loads(Path("target", name).read_bytes(), object_hook=trimmed)
        (PROJECT / "artifacts" / name).write_text(json.dumps(document) + "\n", encoding="utf-8")


def trimmed(section: dict[str, object]) -> dict[str, object]:
    """Without dbt's own macros, and without what describes this machine."""
    if "which" in section:
        return {"which": section["which"]}
    if "parent_map" in section:
        return section | {"macros": {}, "docs": {}}
    return {key: value for key, value in section.items() if key not in ("user_id", "root_path")}


with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
    shutil.copytree(PROJECT, scratch, dirs_exist_ok=True)
    with duckdb.connect("shop.duckdb") as database:
        database.execute(Path("raw_tables.sql").read_text(encoding="utf-8"))
    run("build", "run_results.json")
    run("source freshness", "sources.json")
    run("docs generate", "manifest.json", "catalog.json")
