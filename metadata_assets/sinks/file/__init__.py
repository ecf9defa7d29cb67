"""A DataHub metadata file."""
