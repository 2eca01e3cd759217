apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "streamal.name" . }}
  labels:
    {{- include "streamal.labels" . | nindent 4 }}
data:
  streamal.toml: |
    {{- include "streamal.settings" . | nindent 4 }}
