"""Apache Pulsar topics and schemas."""
