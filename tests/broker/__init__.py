"""A real Apache Kafka cluster on loopback, for tests, benchmarks and trials."""

from tests.broker.cluster import Cluster, Node

__all__ = ["Cluster", "Node"]
