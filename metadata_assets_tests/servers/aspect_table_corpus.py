"""The public DataHub dumps, as the aspects that an instance holding them would store."""

import gzip
import json

from metadata_assets.model.aspect_kinds import TIMESERIES_ASPECTS
from metadata_assets.model.batch import PATCH
from metadata_assets.sources.file.mapping import proposals_in
from metadata_assets_tests.servers.support import corpus


def stored_aspects():
    """{(urn, aspect): JSON text}"""
    aspects = {}
    for path in sorted(corpus("datahub").glob("*/*.json.gz")):
        for record in json.loads(gzip.decompress(path.read_bytes())):
            for proposal in proposals_in(json.dumps(record, ensure_ascii=False).encode()):
                if proposal.change_type != PATCH and proposal.aspect not in TIMESERIES_ASPECTS:
                    aspects[proposal.urn, proposal.aspect] = proposal.value
    return aspects
