{{- range $kind, $pool := .Values.measure }}
{{- $it := dict "top" $ "part" (print "measure-" $kind) "role" "measure" "values" $pool }}
{{- if not (regexMatch "^[1-9][0-9]*$" (toString $pool.cores)) }}
{{- fail (printf "measure.%s.cores must be a whole number, since a timing has its cores to itself" $kind) }}
{{- end }}
{{- $resources := dict "cpu" (toString $pool.cores) "memory" $pool.memory }}
{{- if $pool.gpuResource }}
{{- $_ := set $resources $pool.gpuResource 1 }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-measure-{{ $kind }}
  labels: {{- include "tunefarm.labels" $it | nindent 4 }}
spec:
  {{- if not ($pool.autoscaling | default dict).enabled }}
  replicas: {{ $pool.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}  # There may be no spare device.
  {{- include "tunefarm.pods" $it | nindent 2 }}
          args: {{- include "tunefarm.workerArguments" $ | nindent 12 }}
            {{- if $pool.gpuResource }}
            - --gpu=0
          env:
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
            {{- end }}
          resources: {{ toJson (dict "requests" $resources "limits" $resources) }}
{{- include "tunefarm.autoscaler" (merge (dict "workers" (ternary "gpu" "cpu" (not (empty $pool.gpuResource)))) $it) }}
{{- end }}
