"""The metadata-assets command."""
