"""Runs in DataHub's own environment: `python peer.py RECIPE... < our_aspects.json`.

It ingests each recipe, then prints those of our aspects that its classes do not accept.
"""

import json
import logging
import sys
from pathlib import Path

import yaml
from datahub.emitter.serialization_helper import post_json_transform
from datahub.ingestion.run.pipeline import Pipeline
from datahub.metadata.schema_classes import ASPECT_NAME_MAP
from datahub.utilities.urns.urn import Urn


def is_kept(ours, theirs):
    """Its classes drop the fields that they do not know."""
    if isinstance(ours, dict):
        return all(key in theirs and is_kept(value, theirs[key]) for key, value in ours.items())
    return all(map(is_kept, ours, theirs)) if isinstance(ours, list) else ours == theirs


def is_valid(urn, name, value):
    Urn.from_string(urn)
    value = post_json_transform(json.loads(value))
    aspect = ASPECT_NAME_MAP[name].from_obj(value)
    return aspect.validate() and is_kept(value, aspect.to_obj())


if __name__ == "__main__":
    logging.disable()
    for recipe in sys.argv[1:]:
        Pipeline.create(yaml.safe_load(Path(recipe).read_bytes()), report_to=None).run()
    json.dump([row for row in json.load(sys.stdin) if not is_valid(*row)], sys.stdout)
