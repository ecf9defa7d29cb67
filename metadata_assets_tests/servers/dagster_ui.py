"""`metadata-assets dev`, and a headless Chromium to look at it with."""

from contextlib import contextmanager
from dataclasses import dataclass

import requests

from metadata_assets_tests.running import COMMAND
from metadata_assets_tests.servers.support import free_port, program, running, wait_until

PATIENCE_SECONDS = 240
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_COLUMNS = """{ assetNodeOrError(assetKey: {path: ["%s"]}) { ... on AssetNode { metadataEntries {
    ... on TableSchemaMetadataEntry { schema { columns { name type } } }
} } } }"""


@dataclass(frozen=True)
class DagsterUi:
    url: str

    def query(self, graphql):
        reply = requests.post(f"{self.url}/graphql", json={"query": graphql}, timeout=120)
        reply.raise_for_status()
        return reply.json()["data"]

    def parents(self):
        """Each asset's key, as `a/b`, with the keys of its parents."""
        nodes = self.query("{ assetNodes { assetKey { path } dependencyKeys { path } } }")
        return {
            "/".join(node["assetKey"]["path"]): {
                "/".join(k["path"]) for k in node["dependencyKeys"]
            }
            for node in nodes["assetNodes"]
        }

    def column_types(self, asset):
        found = self.query(_COLUMNS % asset)["assetNodeOrError"].get("metadataEntries", [])
        columns = [column for entry in found if entry for column in entry["schema"]["columns"]]
        return {column["name"]: column["type"] for column in columns}

    def runs(self):
        """Newest first, each as its status and its tags."""
        found = self.query(
            "{ runsOrError { ... on Runs { results { status tags { key value } } } } }"
        )
        return [
            (run["status"], {tag["key"]: tag["value"] for tag in run["tags"]})
            for run in found["runsOrError"]["results"]
        ]

    def wait_until(self, condition, what):
        return wait_until(condition, what, PATIENCE_SECONDS, pause_seconds=1)

    def wait_for_runs(self, count, has_tags):
        """Until that many runs with such tags have succeeded. One that fails ends the test."""

        def have_succeeded():
            statuses = [status for status, tags in self.runs() if has_tags(tags)]
            assert "FAILURE" not in statuses, "a run failed: see dev.log"
            return statuses.count("SUCCESS") >= count

        self.wait_until(have_succeeded, f"{count} runs")


@contextmanager
def dev_server(folder, *arguments, **popen_arguments):
    """Its output goes to `dev.log` in the folder."""
    port = free_port()
    with running(
        [*COMMAND, "dev", *arguments, "--port", port], folder / "dev.log", port, **popen_arguments
    ):
        yield DagsterUi(f"http://127.0.0.1:{port}")


@contextmanager
def browser_page(ui, width=1600, height=900):
    """A Playwright page whose `goto` takes a path in the UI."""
    from playwright.sync_api import sync_playwright

    chromium = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        page = browser.new_page(base_url=ui.url, viewport={"width": width, "height": height})
        page.set_default_timeout(PATIENCE_SECONDS * 1000 / 2)
        try:
            yield page
        finally:
            browser.close()
