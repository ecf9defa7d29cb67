"""Finding the entities that a DataHub server has and the source lacks."""

from collections.abc import Iterable, Iterator

from metadata_assets.common.entity_listing import ENTITY_TYPES
from metadata_assets.common.errors import IngestError
from metadata_assets.common.groups import groups
from metadata_assets.common.report import Report
from metadata_assets.model.aspects import is_removal
from metadata_assets.sinks.base import Difference, UrnFilter
from metadata_assets.sinks.datahub.comparison import is_server_made
from metadata_assets.sinks.datahub.read_back import ENTITIES_PER_REQUEST
from metadata_assets.sinks.datahub.rest_reader import RestReader


def extra_entities(
    reader: RestReader, source_types: Iterable[str], unknown_among: UrnFilter, report: Report
) -> Iterator[Difference]:
    for kind in dict.fromkeys([*ENTITY_TYPES, *source_types]):
        try:
            for urns in map(unknown_among, reader.live_urns(kind)):
                for some in groups(urns, ENTITIES_PER_REQUEST):
                    yield from _aspects_of(reader, some, report)
        except IngestError as error:
            report.warn("Could not look for entities that only the destination has", str(error))
            if kind == "dataset":  # the first, and a refusal of those is about the server
                return


def _aspects_of(reader: RestReader, urns: list[str], report: Report) -> Iterator[Difference]:
    """The search index may still list what has been deleted, so the database has the last word."""
    for urn, aspects in reader.entities(dict.fromkeys(urns, ())).items():
        if aspects and not is_removal(aspects.get("status")):
            report.count("entities that only the destination has")
            written = [name for name in aspects if not is_server_made(urn, name)]
            yield from (Difference("extra", urn, name) for name in written or aspects)
