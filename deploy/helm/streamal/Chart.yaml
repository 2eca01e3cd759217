apiVersion: v2
name: streamal
description: "Active learning on Kafka: pay only for the labels that teach the most."
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.25.0-0"
