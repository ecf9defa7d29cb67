"""Options of the `file` source."""

from pydantic import Field, field_validator

from metadata_assets.common.options import InputPath
from metadata_assets.sources.base import SourceConfig


class FileConfig(SourceConfig):
    ignored_options = frozenset({"count_all_before_starting", "read_mode"})
    renamed_options = {"filename": "path"}

    path: InputPath = Field(
        description="A file, a folder, a glob pattern or an HTTP URL. Files may be gzipped.",
    )
    file_extension: str = Field(".json", description="Which files of a folder to read, or `*`.")
    aspect: str | None = Field(None, description="Read only the aspect with this name.")

    @field_validator("path")
    @classmethod
    def _local_or_http(cls, path: str) -> str:
        if "://" in path and not path.startswith(("http://", "https://")):
            raise ValueError("only local paths and HTTP URLs are read. Download the file first")
        return path
