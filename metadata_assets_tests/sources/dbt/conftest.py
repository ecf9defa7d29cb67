import socket

import pytest

from metadata_assets_tests.running import sync, write_recipe
from metadata_assets_tests.sources.dbt.samples import Logged


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """A cloud SDK that fell back on a default endpoint would be stopped here."""
    resolve = socket.getaddrinfo

    def resolve_loopback(host, *arguments, **options):
        assert host == "127.0.0.1", f"a test tried to reach {host}"
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)


@pytest.fixture
def ingest(tmp_path):
    """Writes the artifacts that it is given to `target/`, and runs a recipe for them."""

    def run(manifest, catalog=None, results=(), sources=None, sink=None, **options):
        target = tmp_path / "target"
        target.mkdir(exist_ok=True)

        def save(name, content):
            (target / name).write_bytes(content)
            return str(target / name)

        config = {
            "target_platform": "postgres",
            "manifest_path": save("manifest.json", manifest),
            "catalog_path": catalog and save("catalog.json", catalog),
            "sources_path": sources and save("sources.json", sources),
            "run_results_paths": [save(f"run_results_{n}.json", r) for n, r in enumerate(results)],
            "stateful_ingestion": {"enabled": True},
        }
        return Logged(sync(write_recipe(tmp_path, "dbt", config | options, sink)))

    return run
