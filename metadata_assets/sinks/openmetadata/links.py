"""Who mentions each entity, which the log cannot be asked.

These notes only grow, so what they name is checked against the log.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from metadata_assets.model import urns
from metadata_assets.model.aspects import Aspect, UpstreamLineage
from metadata_assets.model.batch import PATCH, is_among, to_proposals
from metadata_assets.sinks.base import Recall
from metadata_assets.sinks.openmetadata.client import RefusedError
from metadata_assets.sinks.openmetadata.folding import DELETE, folded
from metadata_assets.sinks.openmetadata.notebook import Notebook
from metadata_assets.sinks.openmetadata.shapes import (
    AssertionInfo,
    DashboardInfo,
    JobLineage,
    Siblings,
)

TWINS = "twins"  # between a dbt node and each home that it has had
READERS = "readers"  # from a dataset to the datasets, jobs, dashboards and tests that read it
JOBS = "jobs"  # from a flow to its jobs, and from a dataset to the jobs that write it
OUTPUTS = "outputs"  # from a job to the datasets that it has written
PATCHED = "patched"  # from an entity to its aspects that were patched or deleted

LINKING = (UpstreamLineage, Siblings, JobLineage, DashboardInfo, AssertionInfo)
_DBT_PREFIX = f"{urns.PREFIX}dataset:({urns.platform_urn('dbt')},"


def is_dbt(urn: str) -> bool:
    return urn.startswith(_DBT_PREFIX)


def flow_of(job: str) -> str:
    return urns.components(job)[0]


def without_links(recall: Recall) -> Recall:
    """For a log that was read afresh, which does not say that a linked entity was removed."""
    topics = (TWINS, READERS, JOBS, OUTPUTS, PATCHED)
    return lambda keys: recall(key for key in keys if key.partition(" ")[0] not in topics)


def linking_rows(batch: pa.RecordBatch) -> pa.BooleanArray:
    named = is_among(batch["aspect"], [shape.aspect_name for shape in LINKING])
    is_job = pc.starts_with(batch["urn"], f"{urns.PREFIX}dataJob:")
    return pc.or_(pc.or_(named, is_job), is_among(batch["change_type"], [PATCH, DELETE]))


def note_links(notebook: Notebook, batch: pa.RecordBatch) -> None:
    shapes = {shape.aspect_name: shape for shape in LINKING}
    links: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for urn, name, text, change_type, *_ in to_proposals(batch):
        if urns.entity_type(urn) == "dataJob":
            links[JOBS][flow_of(urn)].append(urn)
        if change_type in (PATCH, DELETE):
            links[PATCHED][urn].append(name)
        if name in shapes:
            with suppress(msgspec.DecodeError, RefusedError):  # refused when its entity is read
                value = folded(None, text) if change_type == PATCH else text
                aspect = msgspec.json.decode(value, type=shapes[name])
                for topic, start, end in links_of(urn, aspect):
                    links[topic][start].append(end)
    for topic, additions in links.items():
        notebook.extend(topic, additions)


def links_of(urn: str, aspect: Aspect) -> Iterator[tuple[str, str, str]]:
    match aspect:
        case UpstreamLineage():
            for upstream in aspect.upstreams:
                if not is_dbt(urn) and _are_twins(urn, upstream.dataset):
                    yield from ((TWINS, urn, upstream.dataset), (TWINS, upstream.dataset, urn))
                else:
                    yield READERS, upstream.dataset, urn
        case Siblings():
            for sibling in aspect.siblings:
                if is_dbt(sibling) != is_dbt(urn):
                    yield from ((TWINS, urn, sibling), (TWINS, sibling, urn))
        case JobLineage():
            yield from ((READERS, dataset, urn) for dataset in aspect.inputs)
            for dataset in aspect.outputs:
                yield from ((JOBS, dataset, urn), (OUTPUTS, urn, dataset))
        case DashboardInfo():
            yield from ((READERS, dataset, urn) for dataset in aspect.inputs)
        case AssertionInfo() if aspect.dataset:
            yield READERS, aspect.dataset, urn


def _are_twins(table: str, node: str) -> bool:
    def last_name(urn: str) -> str | None:
        key = urns.dataset_key(urn)
        return key.name.rpartition(".")[2].casefold() if key else None

    return is_dbt(node) and last_name(table) == last_name(node)
