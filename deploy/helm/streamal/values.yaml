# The settings file, as YAML. `classes`, `budget` and `kafka.bootstrap_servers` have no default.
# `name` defaults to the release's name. Passwords are refused here: see secretEnv.
settings: {}

replicas: 2

image:
  repository: streamal  # build the Dockerfile and push it to your registry
  tag: ""               # else the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Variables taken from Secrets that already exist:
#   STREAMAL_KAFKA_SASL_PASSWORD: {name: kafka-user, key: password}
secretEnv: {}
# Secrets to mount, each at /etc/streamal-secrets/NAME/.
secretFiles: []

env: {}
extraVolumes: []
extraVolumeMounts: []

resources:
  requests: {cpu: 500m, memory: 1Gi}
  limits: {memory: 4Gi}
# /tmp holds only a downloaded text model.
tmpSizeLimit: 2Gi
# How long a start may take before the pod is restarted.
startupSeconds: 900

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
# Set these to null on OpenShift, which assigns its own.
podSecurityContext: {runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001}

# These two need the Prometheus Operator. `labels` are what your Prometheus selects them by.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  runbookUrl: docs/runbook.md  # where your people can open the runbook

# A ConfigMap for Grafana's dashboard sidecar. One release for each Grafana is enough.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
