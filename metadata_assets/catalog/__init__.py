"""Search, lineage and history: queries over the logs."""
