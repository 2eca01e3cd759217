apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "streamal.name" . }}
  labels:
    {{- include "streamal.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "streamal.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "streamal.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        checksum/settings: {{ include "streamal.settings" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      automountServiceAccountToken: false
      # A Service named streamal-metrics would otherwise set STREAMAL_METRICS_PORT to a URL.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        {{- with .Values.podSecurityContext }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "streamal.selector" . | nindent 14 }}
      containers:
        - name: streamal
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run]
          env:
            # As a variable, so that `kubectl exec ... streamal status` finds it too.
            - {name: STREAMAL_CONFIG, value: /etc/streamal/streamal.toml}
            {{- range $name, $value := .Values.env }}
            - {name: {{ $name | quote }}, value: {{ $value | quote }}}
            {{- end }}
            {{- range $name, $secret := .Values.secretEnv }}
            - name: {{ $name | quote }}
              valueFrom:
                secretKeyRef: {{ toJson $secret }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ include "streamal.port" . }}}
          # Liveness means that the loops turn. An absent broker makes a pod unready, not dead.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: {{ div .Values.startupSeconds 5 }}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/streamal, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- range $index, $name := .Values.secretFiles }}
            - {name: secret-{{ $index }}, mountPath: "/etc/streamal-secrets/{{ $name }}", readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: settings
          configMap: {name: {{ include "streamal.name" . }}}
        - name: tmp
          emptyDir: {sizeLimit: {{ .Values.tmpSizeLimit }}}
        {{- range $index, $name := .Values.secretFiles }}
        - name: secret-{{ $index }}
          secret: {secretName: {{ $name | quote }}, defaultMode: 288}  # 0440
        {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "streamal.name" . }}
  labels:
    {{- include "streamal.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "streamal.selector" . | nindent 6 }}
{{- end }}
