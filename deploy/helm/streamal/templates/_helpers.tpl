{{- define "streamal.name" -}}
{{- if contains "streamal" .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
streamal-{{ .Release.Name }}
{{- end -}}
{{- end }}

{{- define "streamal.selector" -}}
app.kubernetes.io/name: streamal
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "streamal.labels" -}}
{{ include "streamal.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "streamal.port" -}}
{{ dig "metrics" "port" 9480 .Values.settings | int }}
{{- end }}

{{- define "streamal.settings" -}}
{{- $settings := merge (deepCopy .Values.settings) (dict "name" .Release.Name) -}}
{{- $kafka := $settings.kafka | default dict -}}
{{- $_ := required "set settings.classes, such as [keep, return]" $settings.classes -}}
{{- $_ = required "set settings.budget, such as 500/day" $settings.budget -}}
{{- $_ = required "set settings.kafka.bootstrap_servers" $kafka.bootstrap_servers -}}
{{- if or $kafka.sasl_password $kafka.ssl_key_password (contains "@" ($settings.schema_registry_url | default "")) -}}
{{- fail "a password in settings would be stored in a ConfigMap: give it through secretEnv" -}}
{{- end -}}
{{ toToml $settings }}
{{- end }}
