"""Metadata ingestion for DataHub and OpenMetadata, as Dagster assets."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from metadata_assets.defs.definitions import build_definitions
    from metadata_assets.defs.graph import with_lineage_graph

__all__ = ["build_definitions", "with_lineage_graph"]


def __getattr__(name: str) -> Any:
    # Lazy, so that commands which never touch Dagster do not pay for importing it.
    if name == "build_definitions":
        from metadata_assets.defs.definitions import build_definitions

        return build_definitions
    if name == "with_lineage_graph":
        from metadata_assets.defs.graph import with_lineage_graph

        return with_lineage_graph
    raise AttributeError(name)
