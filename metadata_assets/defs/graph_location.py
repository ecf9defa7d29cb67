"""The lineage graph's own code location, so that redrawing it reloads nothing else."""

import os

import dagster as dg

from metadata_assets.defs.graph import with_lineage_graph
from metadata_assets.store.home import RECIPES_VARIABLE


@dg.definitions
def defs() -> dg.Definitions:
    return with_lineage_graph(dg.Definitions(), os.environ.get(RECIPES_VARIABLE) or ())
