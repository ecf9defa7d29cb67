"""Running recipes in tests, either quickly in this process or through the real command."""

import subprocess
import sys
from dataclasses import dataclass

import yaml

from metadata_assets.model.batch import to_proposals
from metadata_assets.pipeline.extraction import extract
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.pipeline.publishing import publish
from metadata_assets.pipeline.status import delivery
from metadata_assets.recipes.loading import load_recipe
from metadata_assets.store.store import Store

COMMAND = [sys.executable, "-m", "metadata_assets"]


def write_recipe(folder, source_type, config, sink=None, name="recipe", **top_level):
    """`sink` is a pair of type and config."""
    document = {"source": {"type": source_type, "config": config}, **top_level}
    if sink:
        document["sink"] = {"type": sink[0], "config": sink[1]}
    path = folder / f"{name}.yml"
    path.write_text(yaml.safe_dump(document), encoding="utf-8")
    return path


def open_pipeline(recipe_path):
    return Pipeline(load_recipe(recipe_path), Store())


@dataclass
class Synced:
    pipeline: Pipeline
    readings: list
    publishing: object

    @property
    def steps(self):
        return [*self.readings, self.publishing]

    @property
    def logged(self):
        return sum(reading.rows for reading in self.readings)

    @property
    def sent(self):
        return self.publishing.rows

    @property
    def problems(self):
        """Every error and failure as one text, which is empty after a clean run."""
        return "\n".join(
            [step.error for step in self.steps if step.error]
            + [line for step in self.steps for line in _lines(step.report.failures)]
        )

    @property
    def warnings(self):
        return "\n".join(line for step in self.steps for line in _lines(step.report.warnings))

    @property
    def set_aside(self):
        return delivery(self.pipeline).set_aside

    def current(self):
        """The log's present state, as proposals."""
        return [row for batch in self.pipeline.log().current() for row in to_proposals(batch)]


def _lines(findings):
    return [f"{message}: {'; '.join(found.examples)}" for message, found in findings.items()]


def sync(recipe, **publish_options):
    """What `metadata-assets run` does, without Dagster's second of overhead."""
    pipeline = recipe if isinstance(recipe, Pipeline) else open_pipeline(recipe)
    readings = [extract(pipeline, stream) for stream in pipeline.streams.values()]
    return Synced(pipeline, readings, publish(pipeline, **publish_options))


def command(*arguments, **run_arguments):
    """Run the real command. Its standard error is merged into `stdout`."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
        **run_arguments,
    )
