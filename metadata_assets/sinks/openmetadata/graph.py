"""The log's present state, and which of its entities bear on each other.

DataHub keeps a dbt node and its warehouse table as two datasets, and OpenMetadata as one table.
The warehouse's URN, the node's *home*, stands for both.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import TypeVar

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from metadata_assets.model import urns
from metadata_assets.model.aspects import Aspect, Status, SubTypes, UpstreamLineage
from metadata_assets.model.batch import PATCH, is_among, to_proposals
from metadata_assets.model.log_view import LogView, RowFilter
from metadata_assets.sinks.openmetadata.client import RefusedError
from metadata_assets.sinks.openmetadata.folding import fold_into
from metadata_assets.sinks.openmetadata.links import (
    LINKING,
    PATCHED,
    READERS,
    TWINS,
    is_dbt,
    links_of,
)
from metadata_assets.sinks.openmetadata.notebook import Notebook
from metadata_assets.sinks.openmetadata.shapes import (
    SHAPES,
    Properties,
)

A = TypeVar("A", bound=Aspect)

_BACKED_BY_TABLES = ("model", "seed", "snapshot", "source", "")  # empty if not logged
_DESCRIBING = {shape.aspect_name for shape in SHAPES["dataset"] if shape not in LINKING}


class Graph:
    """A cache over the log: `load` many entities at once, then ask about each."""

    def __init__(self, log: LogView, notebook: Notebook) -> None:
        self._log = log
        self._notebook = notebook
        self._texts: dict[str, dict[str, str]] = {}
        self._decoded: dict[tuple[str, str], Aspect] = {}
        self._unreadable: dict[tuple[str, str], str] = {}
        self._links: dict[str, dict[str, list[str]]] = defaultdict(dict)

    def load(self, wanted: Iterable[str]) -> None:
        """Fetch these entities and their twins."""
        if not (new := {urn for urn in wanted if urn not in self._texts}):
            return
        new |= self.linked(TWINS, new) - self._texts.keys()
        self.linked(TWINS, new)
        self._texts |= {urn: {} for urn in new}
        pairs = ((u, s.aspect_name) for u in new for s in SHAPES.get(urns.entity_type(u), ()))
        for (urn, name), text in self._log.latest(pairs).items():
            self._texts[urn][name] = text
        if patched := [urn for urn, names in self._notebook.read(PATCHED, new).items() if names]:
            self._fold_patches(patched)

    def _fold_patches(self, patched: list[str]) -> None:
        self._texts |= {urn: {} for urn in patched}
        for batch in self._log.current(where=lambda batch: is_among(batch["urn"], patched)):
            for change in to_proposals(batch):
                key = change.urn, change.aspect
                if change.change_type != PATCH:
                    self._unreadable.pop(key, None)
                try:
                    fold_into(self._texts[change.urn], change)
                except RefusedError as error:
                    self._unreadable[key] = f"{change.aspect} of {change.urn}: {error}"

    def loaded(self) -> list[str]:
        return list(self._texts)

    def mentioned_by(self, loaded: Iterable[str]) -> set[str]:
        """The datasets that these entities read or test."""
        mentioned = set()
        for urn in loaded:
            for shape in LINKING:
                with suppress(RefusedError):  # refused when its entity is read
                    if shape.aspect_name in self._texts[urn] and (aspect := self.get(urn, shape)):
                        links = links_of(urn, aspect)
                        mentioned |= {start for topic, start, _ in links if topic == READERS}
        return mentioned

    def get(self, urn: str, shape: type[A]) -> A | None:
        if urn not in self._texts:
            self.load([urn])
        key = urn, shape.aspect_name
        if key in self._unreadable:
            raise RefusedError(self._unreadable[key])
        if key not in self._decoded and (text := self._texts[urn].get(shape.aspect_name)):
            self._decoded[key] = decode(urn, text, shape)
        aspect = self._decoded.get(key)
        return aspect if isinstance(aspect, shape) else None

    def events(self, shape: type[Aspect], where: RowFilter) -> dict[str, list[str]]:
        def wanted(batch: pa.RecordBatch) -> pa.BooleanArray:
            return pc.and_(is_among(batch["aspect"], [shape.aspect_name]), where(batch))

        found = defaultdict(list)
        for batch in self._log.current(where=wanted, columns=["urn", "value"]):
            for event in batch.to_pylist():
                found[event["urn"]].append(event["value"])
        return found

    def links(self, topic: str, urn: str) -> list[str]:
        if urn not in self._links[topic]:
            self.linked(topic, [urn])
        return self._links[topic][urn]

    def linked(self, topic: str, starts: Collection[str]) -> set[str]:
        known = self._links[topic]
        known |= self._notebook.read(topic, (urn for urn in starts if urn not in known))
        return {end for urn in starts for end in known[urn]}

    def is_removed(self, urn: str) -> bool:
        status = self.get(urn, Status)
        return bool(status and status.removed)

    def custom_properties(self, urn: str) -> dict[str, str]:
        return (self.get(urn, Properties) or Properties()).custom_properties

    def node_type(self, node: str) -> str:
        sub_types = (self.get(node, SubTypes) or SubTypes([])).type_names
        return self.custom_properties(node).get("node_type") or next(iter(sub_types), "").lower()

    def upstreams(self, dataset: str) -> list[str]:
        lineage = self.get(dataset, UpstreamLineage)
        return [upstream.dataset for upstream in lineage.upstreams] if lineage else []

    def home(self, dataset: str) -> str | None:
        """None for an ephemeral model, a metric or the like, which has no table."""
        if not is_dbt(dataset) or not (key := urns.dataset_key(dataset)):
            return dataset
        properties = self.custom_properties(dataset)
        node_type = self.node_type(dataset)
        if properties.get("materialization") == "ephemeral" or node_type not in _BACKED_BY_TABLES:
            return None
        is_source = node_type == "source"
        tables = [urn for urn in self.upstreams(dataset) if is_source and not is_dbt(urn)]
        if homes := tables or self.links(TWINS, dataset)[-1:]:
            return homes[0]
        return urns.dataset_urn(properties.get("manifest_adapter", "dbt"), key.name, key.env)

    def members(self, home: str) -> list[str]:
        """The dataset itself, then dbt's sources for it, then the model that builds it."""
        nodes = [urn for urn in self.links(TWINS, home) if is_dbt(urn) and self.home(urn) == home]
        return [home, *sorted(nodes, key=lambda urn: (self.node_type(urn) != "source", urn))]

    def is_described(self, urn: str) -> bool:
        """Whether the log says more of a dataset than that it takes part in lineage."""
        self.load([urn])
        return not _DESCRIBING.isdisjoint(self._texts[urn])

    def is_gone(self, home: str) -> bool:
        described = list(filter(self.is_described, self.members(home)))
        return bool(described) and all(map(self.is_removed, described))


def decode(urn: str, text: str, shape: type[A]) -> A:
    try:
        return msgspec.json.decode(text, type=shape)
    except msgspec.DecodeError as error:
        raise RefusedError(f"{shape.aspect_name} of {urn} is malformed: {error}") from None
