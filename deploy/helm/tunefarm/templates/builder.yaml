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
{{- include "tunefarm.autoscaler" (merge (dict "workers" "builder") $it) }}
