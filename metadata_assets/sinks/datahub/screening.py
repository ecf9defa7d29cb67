"""From rows of the log to writes that DataHub will really store, and refusals for the rest."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

import msgspec
import pyarrow as pa
from msgspec.structs import replace

from metadata_assets.model.batch import PATCH, UPSERT, is_timeseries
from metadata_assets.sinks.base import Backlog, Refusal
from metadata_assets.sinks.datahub.patches import PATCHED_ASPECTS, patches
from metadata_assets.sinks.datahub.urn_rules import is_doubtful, unusual_urns, urn_problem
from metadata_assets.sinks.datahub.writes import DELETE, Write

_COLUMNS = ("row", "urn", "aspect", "change_type", "value", "system_metadata")
_MENDED_ASPECTS = frozenset({"structuredProperties", "versionProperties"})
# What reading a value of the wrong shape can raise.
MALFORMED = (msgspec.DecodeError, AttributeError, KeyError, TypeError, RecursionError)


def refusal(write: Write, reason: str) -> Refusal:
    return Refusal(write.row, write.urn, write.aspect, reason)


class Screen:
    """Parses only the few aspects that need mending or patching.

    `find_defined` says which of some structured properties the destination can take values for.
    Screen no ordinary row until the prerequisites have been delivered.
    """

    def __init__(
        self, backlog: Backlog, find_defined: Callable[[Collection[str]], set[str]]
    ) -> None:
        self._merges = backlog.merges
        self._borrows = backlog.borrows
        self._retry_rows = set(backlog.retry_rows)
        self._find_defined = find_defined
        self._is_defined: dict[str, bool] = {}
        self._parsed_aspects = _MENDED_ASPECTS | (PATCHED_ASPECTS if self._merges else set())

    def __call__(self, rows: pa.Table | pa.RecordBatch) -> tuple[list[Write], list[Refusal]]:
        """The writes keep the order of the rows. A row delivered in part is in both lists."""
        unusual = set(unusual_urns(rows["urn"]))
        problems = {urn: problem for urn in unusual if (problem := urn_problem(urn))}
        doubtful = set(filter(is_doubtful, unusual))
        columns = [rows[name].to_pylist() for name in _COLUMNS]
        previous_values = rows["previous_value"].to_pylist() if self._merges else []
        writes: list[Write] = []
        refusals: list[Refusal] = []
        for index, write in enumerate(map(Write, *columns, is_timeseries(rows).to_pylist())):
            if write.urn in problems:
                reason = f"DataHub does not store this URN: {problems[write.urn]}."
                refusals.append(refusal(write, reason))
                continue
            write.has_doubtful_urn = write.urn in doubtful
            is_parsed = write.aspect in self._parsed_aspects or (
                self._borrows and write.aspect in PATCHED_ASPECTS and self._borrows(write.urn)
            )
            if not is_parsed or write.change_type == DELETE:
                writes.append(write)
                continue
            try:
                for outcome in self._rework(
                    write, previous_values[index] if self._merges else None
                ):
                    if isinstance(outcome, Write):
                        writes.append(outcome)
                    else:
                        refusals.append(outcome)
            except MALFORMED as error:
                cause = f"it lacks the field {error}" if isinstance(error, KeyError) else error
                reason = f"The value is not a valid aspect ({cause}). Mend it at the source."
                refusals.append(refusal(write, reason))
        return writes, refusals

    def _rework(self, write: Write, previous_value: str | None) -> Iterator[Write | Refusal]:
        if write.aspect == "structuredProperties":
            yield from self._without_undefined_properties(write)
        elif write.aspect == "versionProperties" and write.change_type != PATCH:
            value = msgspec.json.decode(write.value)
            value.pop("isLatest", None)  # the server computes it, and refuses it in a proposal
            yield replace(write, value=msgspec.json.encode(value).decode())
        elif write.change_type == UPSERT:
            for patch in patches(write.aspect, write.value, previous_value):
                yield replace(write, change_type=PATCH, value=patch)
        else:
            yield write

    def _without_undefined_properties(self, write: Write) -> Iterator[Write | Refusal]:
        value = msgspec.json.decode(write.value)
        assignments = _patched_in(value) if write.change_type == PATCH else value["properties"]
        undefined = self._undefined({assignment["propertyUrn"] for assignment in assignments})
        if not undefined:
            yield write
            return
        yield refusal(
            write,
            f"DataHub would drop the values of {', '.join(sorted(undefined))}: no such structured "
            "property is defined there, or it is soft-deleted. Define it, then run again.",
        )
        kept = [item for item in assignments if item["propertyUrn"] not in undefined]
        # Only once: each retry would otherwise undo what people have edited since.
        if kept and write.change_type == UPSERT and write.row not in self._retry_rows:
            yield replace(write, value=msgspec.json.encode(value | {"properties": kept}).decode())

    def _undefined(self, properties: set[str]) -> set[str]:
        if unknown := {urn for urn in properties if urn not in self._is_defined}:
            defined = self._find_defined(unknown)
            self._is_defined.update({urn: urn in defined for urn in unknown})
        return {urn for urn in properties if not self._is_defined[urn]}


def _patched_in(patch: Any) -> list[dict[str, Any]]:
    operations = patch["patch"] if isinstance(patch, dict) else patch
    added = [operation["value"] for operation in operations if operation["op"] != "remove"]
    items = [item for value in added for item in (value if isinstance(value, list) else [value])]
    return [item for item in items if isinstance(item, dict) and "propertyUrn" in item]
