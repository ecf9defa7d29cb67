"""Runs in DataHub's own environment. Its slower imports wait until they are needed."""

import json
import logging
import sys
from pathlib import Path

import yaml
from datahub.emitter.serialization_helper import post_json_transform
from datahub.metadata.schema_classes import ASPECT_NAME_MAP
from datahub.utilities.urns.urn import Urn


def ingest(recipe):
    from datahub.ingestion.run.pipeline import Pipeline

    Pipeline.create(yaml.safe_load(Path(recipe).read_bytes()), report_to=None).run()


def fields(avro_schema):
    """Empty where its converter fails."""
    from datahub.ingestion.extractor.schema_util import avro_schema_to_mce_fields

    sys.setrecursionlimit(400)  # endless recursion fails sooner
    return [field.to_obj() for field in avro_schema_to_mce_fields(avro_schema)]


def run_urn(key):
    from datahub.api.entities.dataprocess.dataprocess_instance import DataProcessInstance

    return str(DataProcessInstance(**key).urn)


def is_valid(row):
    urn, name, text = row
    value = post_json_transform(json.loads(text))
    aspect = ASPECT_NAME_MAP[name].from_obj(value)
    is_whole = _is_kept(value, aspect.to_obj())
    return Urn.from_string(urn).urn() == urn and aspect.validate() and is_whole


def _is_kept(ours, theirs):
    """Its classes drop the fields that they do not know."""
    if isinstance(ours, dict):
        return all(key in theirs and _is_kept(value, theirs[key]) for key, value in ours.items())
    return all(map(_is_kept, ours, theirs)) if isinstance(ours, list) else ours == theirs


if __name__ == "__main__":
    logging.disable()
    questions = json.load(sys.stdin).items()
    json.dump({name: list(map(globals()[name], inputs)) for name, inputs in questions}, sys.stdout)
