"""DataHub, over REST or Kafka."""
