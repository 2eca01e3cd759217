apiVersion: v1
kind: Service
metadata:
  name: {{ include "streamal.name" . }}
  labels:
    {{- include "streamal.labels" . | nindent 4 }}
spec:
  clusterIP: None  # each replica is scraped by itself
  publishNotReadyAddresses: true
  selector:
    {{- include "streamal.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ include "streamal.port" . }}, targetPort: metrics}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "streamal.name" . }}
  labels:
    {{- include "streamal.labels" . | nindent 4 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "streamal.selector" . | nindent 6 }}
  endpoints:
    - {port: metrics, path: /metrics, interval: {{ .Values.serviceMonitor.interval }}}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
{{- $scope := printf "namespace=%q, job=%q" .Release.Namespace (include "streamal.name" .) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "streamal.name" . }}
  labels:
    {{- include "streamal.labels" . | nindent 4 }}
    {{- with .Values.prometheusRule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "files/alerts.yml" | replace "job!=\"\"" $scope | replace "docs/runbook.md" .Values.prometheusRule.runbookUrl | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "streamal.name" . | trunc 52 | trimSuffix "-" }}-dashboard
  labels:
    {{- include "streamal.labels" . | nindent 4 }}
    {{- with .Values.dashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  streamal.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
