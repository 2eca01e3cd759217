"""Faults on a real Kafka cluster, and a checker of the three promises."""
