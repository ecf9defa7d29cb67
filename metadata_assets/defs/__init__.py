"""Dagster assets, partitions, IO manager, sensors and checks."""
