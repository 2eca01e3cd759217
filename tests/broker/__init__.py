"""A real Apache Kafka cluster on loopback, for tests, benchmarks and trials."""

from tests.broker.cluster import Cluster, Node, free_port

__all__ = ["Cluster", "Node", "free_port"]
