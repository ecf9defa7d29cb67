"""A source in memory joined to the REST sink."""

import json

from metadata_assets.model.batch import Proposal
from metadata_assets.sinks.datahub.config import RestSinkConfig
from metadata_assets.sinks.datahub.rest_sink import RestSink
from metadata_assets_tests.pipeline.fakes import MemorySource, memory_pipeline, urn
from metadata_assets_tests.running import sync


class Source(MemorySource):
    keeps_history = False
    rows_in_flight = None


class Publisher:
    """Unless it `merges`, it mirrors, as a migration does."""

    def __init__(self, datahub, merges=False, **options):
        self.source = Source(mirrors=not merges)
        options = {"server": datahub.url, "token": datahub.token, "retry_max_times": 0, **options}
        self.pipeline = memory_pipeline(self.source, RestSink(RestSinkConfig(**options)))

    def __call__(self, *proposals):
        """Sync, with these as the source's contents if any are given."""
        self.source.items = list(proposals) or self.source.items
        return sync(self.pipeline)


def row(entity, aspect="status", value=None, **fields):
    """`entity` is a URN or a dataset's name."""
    entity = entity if ":" in entity else urn(entity)
    value = {"removed": False} if value is None else value
    return Proposal(entity, aspect, json.dumps(value, ensure_ascii=False), **fields)


def rows(count, aspect="status"):
    return [row(f"t{number}", aspect) for number in range(count)]


def batches_sent(datahub):
    actions = (r for r in datahub.requests if r.param("action") == "ingestProposalBatch")
    return [request.json() for request in actions if request.json()["proposals"]]


def reasons(synced):
    return {record.urn: record.reason for record in synced.set_aside}
