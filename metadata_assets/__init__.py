"""Metadata ingestion for DataHub and OpenMetadata, as Dagster assets."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from metadata_assets.defs.definitions import build_definitions

__all__ = ["build_definitions"]


def __getattr__(name: str) -> Any:
    # Lazy, so that commands which never touch Dagster do not pay for importing it.
    if name == "build_definitions":
        from metadata_assets.defs.definitions import build_definitions

        return build_definitions
    raise AttributeError(name)
