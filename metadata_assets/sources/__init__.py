"""Readers that turn an outside system into aspect batches."""
