"""Catalog commands on a large log and on the examples: python -m benchmarks.catalog [SIZE...]"""

import json
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

from benchmarks.harness import ENVIRONMENT, ours, show
from metadata_assets.examples.install import install_examples
from metadata_assets.model.urns import entity_type
from metadata_assets_tests.running import COMMAND, write_recipe
from metadata_assets_tests.servers.aspect_table_corpus import stored_aspects

REPEATS = 3
MODEL = "copy0.b2fd91.order_entry_db.analytics.order_details"
_DATASET_NAME = re.compile(r"(urn:li:dataset:\(urn:li:dataPlatform:[^,]+,)")

# The arguments on the examples, the arguments on the large log, and what the latter must find.
QUESTIONS = {
    "search": (["search", "customer"], ["search", "customer"], "results"),
    "search, two words": (["search", "order", "date"], ["search", "order", "date"], "results"),
    "lineage": (["lineage", "stg_orders"], ["lineage", MODEL], "upstream"),
    "column lineage": (
        ["lineage", "stg_orders", "--column", "order_id"],
        ["lineage", MODEL, "--column", "order_id"],
        "upstream",
    ),
    "changes": (["changes"], ["changes"], "changes"),
    "changes of one": (["changes", "stg_orders"], ["changes", MODEL], "changes"),
}


def build_aspects(size):
    """Copies of the corpus's datasets. Each copy has its own names, and lineage within itself."""
    originals = sorted(
        (urn, aspect, value)
        for (urn, aspect), value in stored_aspects().items()
        # Without their definitions, a sink would set structured properties aside.
        if entity_type(urn) == "dataset" and aspect != "structuredProperties"
    )
    copies = ((copy, *original) for copy in count() for original in originals)
    for copy, urn, aspect, value in islice(copies, size):
        prefixed = rf"\1copy{copy}."
        yield _DATASET_NAME.sub(prefixed, urn), aspect, _DATASET_NAME.sub(prefixed, value)


def write_aspects(path, aspects):
    with path.open("w", encoding="utf-8") as file:
        for number, (urn, aspect, value) in enumerate(aspects):
            head = json.dumps({"entityType": "dataset", "entityUrn": urn, "aspectName": aspect})
            file.write(f'{"," if number else "["}{head[:-1]},"aspect":{{"json":{value}}}}}\n')
        file.write("]")


def typical(arguments, home):
    timings = [ours(*arguments, home=home) for _ in range(REPEATS)]
    return replace(timings[0], seconds=statistics.median(timing.seconds for timing in timings))


def expect_answer(arguments, home, key):
    environment = ENVIRONMENT | {"METADATA_ASSETS_HOME": str(home)}
    printed = subprocess.check_output([*COMMAND, *arguments, "--json"], env=environment)
    if not json.loads(printed)[key]:
        sys.exit(f"{arguments} found no {key}")


def measure(folder, size):
    small, large = folder / "small", folder / "large"
    ours("run", install_examples(folder / "examples"), home=small)
    write_aspects(folder / "aspects.json", build_aspects(size))
    ours("run", write_recipe(folder, "file", {"path": str(folder / "aspects.json")}), home=large)

    first = [ours("search", "customer", home=home) for home in (large, small)]
    show(f"first search after ingesting {size:,} aspects", *first, "examples")
    for title, (on_examples, on_large, key) in QUESTIONS.items():
        expect_answer(on_large, large, key)
        timings = typical(on_large, large), typical(on_examples, small)
        show(f"{title}, {size:,} aspects", *timings, "examples")


def main():
    for size in map(int, sys.argv[1:] or ["100000"]):
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder), size)


if __name__ == "__main__":
    main()
