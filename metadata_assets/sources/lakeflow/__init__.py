"""Databricks Lakeflow Connect ingestion pipelines."""
