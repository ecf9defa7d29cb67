"""The `file` source."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_hexdigest, xxh3_128_digest

from metadata_assets.common.errors import RecipeError
from metadata_assets.common.http import HttpClient, public_url
from metadata_assets.common.options import as_typed
from metadata_assets.common.report import Report
from metadata_assets.model.aspect_kinds import TIMESERIES_ASPECTS
from metadata_assets.model.batch import EVENT_VERSION, PATCH, Proposal
from metadata_assets.sources.base import (
    Json,
    Poll,
    ReadContext,
    Reading,
    SnapshotStream,
    Source,
    Stream,
    Unreadable,
    Window,
    chunks,
)
from metadata_assets.sources.file.config import FileConfig
from metadata_assets.sources.file.mapping import proposals_in
from metadata_assets.sources.file.reader import download, find_files, is_url, split_records

Files = dict[str, list[msgspec.Raw]]


class FileStream(SnapshotStream):
    description = "One row is an aspect from DataHub metadata files."

    def __init__(self, config: FileConfig, own_output: Path | None) -> None:
        self._config = config
        self._own_output = own_output

    def read(self, window: Window, context: ReadContext) -> Reading:
        fingerprint = self._fingerprint()
        files = self.open_files()
        unreadable: list[Unreadable] = []
        stands = _standing(self._proposals(files, unreadable.append))
        yield from unreadable
        if unreadable and self._config.stateful_ingestion.removes_stale:
            context.report.fail("Some records are unreadable, so no entity is removed in this run")
        proposals = self._proposals(files, lambda _: None)
        yield from chunks(_numbered(p for p, kept in zip(proposals, stands, strict=True) if kept))
        context.report.count("files read", len(files))
        context.memory["fingerprint"] = fingerprint

    def poll(self, windows: Sequence[Window], context: ReadContext, cursor: Json) -> Poll:
        changed = self._fingerprint() != context.memory.get("fingerprint")
        return Poll(changed, "The files have changed." if changed else "The files are unchanged.")

    def open_files(self) -> Files:
        path = self._config.path
        if is_url(path):
            with download(path) as file:
                return {public_url(path): split_records(file, public_url(path))}
        files = {}
        for found in self._find_files():
            with found.open("rb") as file:
                files[str(found)] = split_records(file, str(found))
        return files

    def _find_files(self) -> list[Path]:
        return find_files(self._config.path, self._config.file_extension, self._own_output)

    def _fingerprint(self) -> str:
        path = self._config.path
        if is_url(path):
            headers = HttpClient(path).request("HEAD").headers
            facts = repr([headers.get(h) for h in ("ETag", "Last-Modified", "Content-Length")])
        else:
            stats = {f: f.stat() for f in self._find_files()}
            facts = repr([(str(f), stat.st_size, stat.st_mtime_ns) for f, stat in stats.items()])
        return xxh3_64_hexdigest(facts.encode())

    def _proposals(self, files: Files, refuse: Callable[[Unreadable], None]) -> Iterator[Proposal]:
        only = self._config.aspect
        for name, records in files.items():
            for number, record in enumerate(records, 1):
                try:
                    yield from (p for p in proposals_in(record) if only in (None, p.aspect))
                except (ValueError, RecursionError) as error:
                    refuse(Unreadable(f"{name}, record {number}", f"unreadable record: {error}"))


def _standing(proposals: Iterator[Proposal]) -> list[bool]:
    """Which proposals no later whole value replaces. Or each rerun would send A, B again."""
    keys, whole = bytearray(), bytearray()
    for proposal in proposals:
        keys += xxh3_128_digest(f"{proposal.urn}\0{proposal.aspect}".encode())
        is_timeseries = proposal.aspect in TIMESERIES_ASPECTS or proposal.version == EVENT_VERSION
        whole.append(proposal.change_type != PATCH and not is_timeseries)
    distinct, aspect = np.unique(np.frombuffer(keys, "S16"), return_inverse=True)
    positions = np.flatnonzero(np.frombuffer(whole, bool))
    last_whole = np.zeros(len(distinct), np.int64)
    np.maximum.at(last_whole, aspect[positions], positions)
    stands: list[bool] = (np.arange(len(whole)) >= last_whole[aspect]).tolist()
    return stands


def _numbered(proposals: Iterator[Proposal]) -> Iterator[Proposal]:
    """A patch that a file applies twice, as in add, remove, add, is two events."""
    seen: Counter[int] = Counter()
    for proposal in proposals:
        if proposal.change_type == PATCH:
            identity = hash(proposal[:3])
            proposal = proposal._replace(version=seen[identity])
            seen[identity] += 1
        yield proposal


class FileSource(Source[FileConfig]):
    config_type = FileConfig
    kind = "json"
    mirrors = True
    _own_output: Path | None = None

    def identity(self) -> str:
        path = self.config.path
        return public_url(path) if is_url(path) else as_typed(path)

    def streams(self) -> Sequence[Stream]:
        return [FileStream(self.config, self._own_output)]

    def check(self, report: Report) -> None:
        for name, records in FileStream(self.config, self._own_output).open_files().items():
            report.note(name, f"{len(records):,} records")

    def leave_out(self, output_file: Path) -> None:
        if Path(self.config.path).resolve() == output_file:
            raise RecipeError("sink.config.filename: that is the source's file. Choose another.")
        self._own_output = output_file

    def selects(self, batch: pa.RecordBatch) -> pa.BooleanArray | None:
        return pc.equal(batch["aspect"], self.config.aspect) if self.config.aspect else None
