"""Runs in DataHub's own environment: `python peer.py fields|validate < input.json`."""

import json
import logging
import sys

from datahub.emitter.serialization_helper import post_json_transform
from datahub.ingestion.extractor.schema_util import avro_schema_to_mce_fields
from datahub.metadata.schema_classes import ASPECT_NAME_MAP
from datahub.utilities.urns.urn import Urn


def fields(schema):
    """Empty where its converter fails."""
    return [field.to_obj() for field in avro_schema_to_mce_fields(schema)]


def validate(row):
    urn, name, value = row
    Urn.from_string(urn)
    aspect = ASPECT_NAME_MAP[name].from_obj(post_json_transform(value))
    return aspect.validate() and value.keys() <= aspect.to_obj().keys()


if __name__ == "__main__":
    logging.disable()
    sys.setrecursionlimit(400)  # endless recursion fails sooner
    json.dump(list(map(globals()[sys.argv[1]], json.load(sys.stdin))), sys.stdout)
