"""The `file` sink: the complete current state, as a file that `datahub ingest` reads."""

import glob
import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Raw
from pydantic import Field
from xxhash import xxh3_128_digest

from metadata_assets.common.errors import IngestError
from metadata_assets.common.files import PARTIAL_SUFFIX, replacing
from metadata_assets.common.options import Options
from metadata_assets.common.report import Report
from metadata_assets.model import half_pairs
from metadata_assets.model.batch import PATCH, Proposal, to_proposals
from metadata_assets.model.log_view import LogView
from metadata_assets.model.urns import entity_type
from metadata_assets.sinks.base import Backlog, Difference, Receipt, Sink


class FileSinkConfig(Options):
    filename: str = Field(min_length=1, description="The file to write. It is replaced whole.")
    legacy_nested_json_string: bool = Field(
        False, description="Write each value as a JSON string, as older DataHub versions did."
    )


class _Payload(msgspec.Struct, rename="camel", omit_defaults=True):
    json: Raw = Raw()
    value: str = ""
    content_type: str = ""


class _Record(msgspec.Struct, rename="camel", omit_defaults=True):
    entity_type: str
    entity_urn: str
    change_type: str
    aspect_name: str
    aspect: _Payload
    system_metadata: Raw | None = None


class FileSink(Sink[FileSinkConfig]):
    config_type = FileSinkConfig
    kind = "json"
    remote = False

    @property
    def output_file(self) -> Path:
        return Path(self.config.filename).expanduser().resolve()

    def address(self) -> str:
        return str(self.output_file)

    def needs_refresh(self) -> bool:
        return not self.output_file.exists()

    def check(self, report: Report) -> None:
        path = self.output_file
        folder = next(parent for parent in path.parents if parent.exists())
        if path.exists() and not path.is_file():
            report.fail(f"{path} is not a regular file. Set `filename` to a file's path")
        elif not os.access(folder, os.W_OK):
            report.fail(f"{folder} is not writable. Choose another `filename`")

    def publish(self, backlog: Backlog, report: Report) -> Iterator[Receipt]:
        path = self.output_file
        if path.exists() and not path.is_file():
            raise IngestError(f"{path} is not a regular file. Set `filename` to a file's path.")
        for leftover in path.parent.glob(f"{glob.escape(path.name)}.*{PARTIAL_SUFFIX}"):
            leftover.unlink()
        encode, separator = msgspec.json.Encoder().encode, b"\n"
        with replacing(path) as file:
            file.write(b"[")
            for batch in backlog.log.current():
                records = map(encode, map(self._record, to_proposals(batch)))
                file.write(separator + b",\n".join(records))
                separator = b",\n"
                report.count("aspects in the file", len(batch))
            file.write(b"\n]\n")
        # The file holds more than the backlog, which is walked so that its rows count as sent.
        deque(backlog.batches(), maxlen=0)
        yield Receipt(backlog.end_row)

    def compare(self, expected: LogView, merges: bool, report: Report) -> Iterator[Difference]:
        values, aspects = self._read_back()
        unexpected = set(aspects)
        for batch in expected.current():
            for row, wanted in zip(batch["row"].to_pylist(), to_proposals(batch), strict=True):
                key = wanted.urn, wanted.aspect
                unexpected.discard(key)
                if _fingerprint(*key, wanted.value.encode()) not in values:
                    yield Difference("different" if key in aspects else "missing", *key, row)
        yield from (Difference("extra", *key) for key in sorted(unexpected))

    def _record(self, proposal: Proposal) -> _Record:
        urn, aspect, value, change_type, system_metadata, *_ = proposal
        # DataHub's reader fails on an empty `json`, and would take a patch for a value.
        if change_type == PATCH:
            payload = _Payload(value=value, content_type="application/json-patch+json")
        elif self.config.legacy_nested_json_string or not value.strip("{} \t\r\n"):
            payload = _Payload(value=value, content_type="application/json")
        else:
            payload = _Payload(json=Raw(value))
        stamp = Raw(system_metadata) if system_metadata else None
        return _Record(entity_type(urn), urn, change_type, aspect, payload, stamp)

    def _read_back(self) -> tuple[set[bytes], set[tuple[str, str]]]:
        path = self.output_file
        try:
            content = path.read_bytes() if path.exists() else b"[]"
            records = msgspec.json.decode(half_pairs.hide(content), type=list[_Written])
        except msgspec.DecodeError as error:
            raise IngestError(
                f"{path} is not as we wrote it ({error}). Rewrite it with `run --resend`."
            ) from None
        values = {
            _fingerprint(r.entity_urn, r.aspect_name, r.aspect.json or r.aspect.value.encode())
            for r in records
        }
        return values, {(record.entity_urn, record.aspect_name) for record in records}


class _Written(msgspec.Struct, rename="camel"):
    entity_urn: str
    aspect_name: str
    aspect: _Payload


def _fingerprint(urn: str, aspect: str, value: bytes | Raw) -> bytes:
    compact = msgspec.json.format(half_pairs.hide(bytes(value)), indent=-1)
    return xxh3_128_digest(f"{urn}\0{aspect}\0".encode() + compact)
