"""A source and a sink in memory, for testing the pipeline's own logic."""

from pathlib import Path

import pyarrow as pa

from metadata_assets.common.errors import IngestError
from metadata_assets.model.batch import Proposal, to_proposals
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.recipes.recipe import Recipe
from metadata_assets.sinks.base import Difference, Receipt, Refusal, Sink
from metadata_assets.sources.base import Poll, SnapshotStream, Source, SourceConfig, chunks
from metadata_assets.store.store import Store


def urn(name):
    return f"urn:li:dataset:(urn:li:dataPlatform:hive,{name},PROD)"


def entity(name, **aspects):
    aspects = {"status": '{"removed":false}', **aspects}
    return [Proposal(urn(name), aspect, value) for aspect, value in aspects.items()]


class MemoryStream(SnapshotStream):
    description = "Proposals from a list."

    def __init__(self, source):
        self.source = source

    def read(self, window, context):
        items = self.source.items
        yield from chunks(p for p in items if isinstance(p, Proposal) and self.source.allows(p.urn))
        for item in items:
            if isinstance(item, Exception):
                raise item
            if isinstance(item, str):
                context.report.fail(item)
            elif not isinstance(item, Proposal):
                yield item
        context.memory["items"] = repr(items)

    def poll(self, windows, context, cursor):
        changed = context.memory.get("items") != repr(self.source.items)
        return Poll(changed, "Changed." if changed else "Unchanged.")


class MemorySource(Source):
    """`items` holds proposals, reading events, exceptions to raise and failures to report."""

    kind = "memory"

    def __init__(self, items=(), *, mirrors=False, **stateful):
        super().__init__(SourceConfig(stateful_ingestion=stateful))
        self.items = list(items)
        self.mirrors = mirrors
        self.denied = []
        self.address = "memory"

    def allows(self, entity_urn):
        return entity_urn not in self.denied

    def identity(self):
        return self.address

    def streams(self):
        return [MemoryStream(self)]

    def check(self, report):
        report.note("items", str(len(self.items)))

    def selection(self):
        return repr(self.denied)

    def selects(self, batch):
        return pa.array(map(self.allows, batch["urn"].to_pylist())) if self.mirrors else None


class MemorySink(Sink):
    kind = "memory"

    def __init__(self, name="memory"):
        super().__init__(None)
        self.name = name
        self.held = {}
        self.writes = []  # (urn, aspect, value, previous value)
        self.refuses = lambda value: "bad" in value
        self.writes_until_outage = None

    def address(self):
        return self.name

    def check(self, report):
        report.note("aspects", str(len(self.held)))

    def publish(self, backlog, report):
        for batch in backlog.batches():
            for row in batch.to_pylist():
                key = row["urn"], row["aspect"]
                if self.refuses(row["value"]):
                    yield Receipt(row["row"] + 1, [Refusal(row["row"], *key, "it is bad")])
                    continue
                self.held[key] = row["value"]
                self.writes.append((*key, row["value"], row.get("previous_value")))
                if self.writes_until_outage is not None:
                    self.writes_until_outage -= 1
                    if self.writes_until_outage < 0:
                        raise IngestError("the destination went away before it answered")
                yield Receipt(row["row"] + 1)
        yield Receipt(backlog.end_row)

    def compare(self, expected, merges, report):
        for batch in expected.current():
            for row, wanted in zip(batch["row"].to_pylist(), to_proposals(batch), strict=True):
                held = self.held.get((wanted.urn, wanted.aspect))
                if held != wanted.value:
                    kind = "missing" if held is None else "different"
                    yield Difference(kind, wanted.urn, wanted.aspect, row)


def memory_pipeline(source, sink=None, name="recipe", folder=None):
    recipe = Recipe(name, Path(f"{name}.yml"), "memory", source, "memory" if sink else None, sink)
    return Pipeline(recipe, Store(folder))
