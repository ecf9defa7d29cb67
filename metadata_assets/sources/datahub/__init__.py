"""Another DataHub instance: its SQL table, Kafka log or API."""
