"""DataHub's transformers that add owners, tags, terms, domains and custom properties."""
