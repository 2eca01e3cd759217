"""The daemon: Kafka, election, metrics and probes."""
