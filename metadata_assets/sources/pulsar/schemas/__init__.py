"""Every Pulsar schema type, parsed into one tree of types and flattened into DataHub's fields."""
