"""Moves a recipe's data from source to log to sink. Knows nothing of Dagster."""
