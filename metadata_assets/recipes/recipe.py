"""A validated recipe."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from xxhash import xxh3_64_hexdigest

from metadata_assets.recipes.layout import Flags, Schedule
from metadata_assets.recipes.secrets import Scrubber
from metadata_assets.recipes.transformers.chain import Chain
from metadata_assets.sinks.base import Sink
from metadata_assets.sources.base import Source

MAX_SLUG_LENGTH = 60


def slug(name: str) -> str:
    """A name as Dagster and every file system accept it."""
    plain = re.sub(r"[^A-Za-z0-9_]", "_", name)
    if re.fullmatch(r"[A-Za-z0-9_. -]+", name) and len(name) <= MAX_SLUG_LENGTH:
        return plain
    return f"{plain[:MAX_SLUG_LENGTH]}_{xxh3_64_hexdigest(name.encode())[:8]}"


@dataclass(frozen=True)
class Recipe:
    name: str
    path: Path
    source_type: str
    source: Source[Any]
    sink_type: str | None = None
    sink: Sink[Any] | None = None  # None keeps everything in the local catalog
    pipeline_name: str | None = None
    run_id: str | None = None
    flags: Flags = field(default_factory=Flags)
    schedule: Schedule | None = None
    transformers: Chain = field(default_factory=Chain)
    scrub: Scrubber = field(default_factory=lambda: Scrubber([]))

    @property
    def slug(self) -> str:
        return slug(self.name)

    @property
    def identity(self) -> str:
        return f"{self.source_type} {self.source.identity()}"

    @property
    def destination(self) -> str | None:
        return f"{self.sink_type} {self.sink.address()}" if self.sink else None

    @property
    def writes_remotely(self) -> bool:
        return self.sink is not None and self.sink.remote

    @property
    def merges(self) -> bool:
        return self.writes_remotely and self.source.merges

    def selection(self) -> str:
        """Changes whenever the same source data would give other aspects."""
        return xxh3_64_hexdigest((self.source.selection() + self.transformers.selection()).encode())
