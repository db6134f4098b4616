{{- $it := dict "top" . "part" "builder" "role" "builder" "values" .Values.builder }}
{{- $scaling := .Values.builder.autoscaling }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-builder
  labels: {{- include "tunefarm.labels" $it | nindent 4 }}
spec:
  {{- if not $scaling.enabled }}
  replicas: {{ .Values.builder.replicas }}
  {{- end }}
  {{- include "tunefarm.pods" $it | nindent 2 }}
          args: {{- include "tunefarm.workerArguments" . | nindent 12 }}
          resources: {{ toJson .Values.builder.resources }}
{{- if $scaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ .Release.Name }}-builder
  labels: {{- include "tunefarm.labels" $it | nindent 4 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ .Release.Name }}-builder}
  minReplicas: {{ $scaling.minReplicas }}
  maxReplicas: {{ $scaling.maxReplicas }}
  metrics:
    - type: External
      external:
        metric:
          name: tunefarm_queue_depth
          selector:
            matchLabels: {queue: build}
        target: {type: AverageValue, averageValue: {{ $scaling.queuedPerBuilder | quote }}}
{{- end }}
