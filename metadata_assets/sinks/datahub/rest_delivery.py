"""The parts of publishing over REST that need to read the server as well as write to it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from metadata_assets.common.report import Report
from metadata_assets.model.aspects import is_removal
from metadata_assets.model.batch import PATCH, UPSERT
from metadata_assets.model.urns import entity_type
from metadata_assets.sinks.base import Backlog, Refusal
from metadata_assets.sinks.datahub.patches import applied, declares_keys
from metadata_assets.sinks.datahub.prerequisites import DEFINITION, defined_in_log
from metadata_assets.sinks.datahub.rest_reader import Aspects, RestReader, UnreadableError
from metadata_assets.sinks.datahub.rest_writer import RestWriter
from metadata_assets.sinks.datahub.screening import refusal
from metadata_assets.sinks.datahub.writes import DELETE, Write

KEYED_PATCHES_SINCE = (1, 6)

STRICT_URNS = (
    "A DataHub with strict URN validation drops a URN with a raw parenthesis or comma in a name. "
    "Write them as %28, %29 and %2C."
)


class RestDelivery:
    """A token that may write but not read still works, with fewer safeguards."""

    def __init__(
        self, reader: RestReader, writer: RestWriter, backlog: Backlog, report: Report
    ) -> None:
        self._reader = reader
        self._writer = writer
        self._log = backlog.log
        self._report = report
        version = tuple(map(int, re.findall(r"\d+", reader.server_version())[:2]))
        self._applies_keyed_patches = backlog.merges and version < KEYED_PATCHES_SINCE

    def defined_properties(self, properties: Collection[str]) -> set[str]:
        urns = [urn for urn in properties if entity_type(urn) == "structuredProperty"]
        held = self._read((urn, aspect) for urn in urns for aspect in (DEFINITION, "status"))
        if held is None:
            return defined_in_log(self._log, urns)
        return {
            urn
            for urn, aspects in held.items()
            if DEFINITION in aspects and not is_removal(aspects.get("status"))
        }

    def send(self, writes: Sequence[Write], *, queued: bool) -> list[Refusal]:
        refusals = []
        others = writes
        if self._applies_keyed_patches and (keyed := list(filter(_is_keyed_patch, writes))):
            others = [write for write in writes if not _is_keyed_patch(write)]
            # Never queued, since the next patch must find this one stored.
            refusals += self._writer.send(self._as_whole_values(keyed), queued=False)
        if others:
            refusals += self._writer.send(others, queued=queued)
        refused = {found.row for found in refusals}
        doubtful = [w for w in writes if w.has_doubtful_urn and w.row not in refused]
        return refusals + self._silently_dropped(doubtful, queued=queued)

    def _as_whole_values(self, keyed: list[Write]) -> list[Write]:
        """An older server cannot apply these patches, so apply them to what it holds."""
        held = self._read((w.urn, w.aspect) for w in keyed)
        if held is None:
            return keyed
        return [
            replace(w, change_type=UPSERT, value=applied(w.value, held[w.urn].get(w.aspect)))
            for w in keyed
        ]

    def _silently_dropped(self, doubtful: list[Write], *, queued: bool) -> list[Refusal]:
        """Only reading back shows whether this server takes such URNs."""
        held = None if queued else self._read((w.urn, w.aspect) for w in doubtful)
        dropped = []
        for write in doubtful:
            if held is None or write.is_event or write.change_type == DELETE:
                self._report.warn(STRICT_URNS, write.urn)
            elif write.aspect not in held[write.urn]:
                dropped.append(refusal(write, f"It was not stored. {STRICT_URNS}"))
        return dropped

    def _read(self, aspects: Iterable[tuple[str, str]]) -> dict[str, Aspects] | None:
        """None if the server does not let us."""
        by_type: dict[str, dict[str, list[str]]] = defaultdict(dict)
        for urn, aspect in aspects:
            by_type[entity_type(urn)].setdefault(urn, []).append(aspect)
        held: dict[str, Aspects] = defaultdict(dict)
        try:
            for wanted in by_type.values():
                held.update(self._reader.entities(wanted))
        except UnreadableError:
            return None
        return held


def _is_keyed_patch(write: Write) -> bool:
    return write.change_type == PATCH and declares_keys(write.value)
