"""The event log, in the database or in Kafka."""
