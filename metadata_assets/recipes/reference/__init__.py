"""The options reference and the editor schema, both generated from the config models."""
