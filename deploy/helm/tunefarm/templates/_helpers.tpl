{{/* These take a dict with `top`, the chart's context, and `part`, the component. */}}

{{- define "tunefarm.labels" -}}
app.kubernetes.io/name: tunefarm
app.kubernetes.io/instance: {{ .top.Release.Name | quote }}
app.kubernetes.io/component: {{ .part | quote }}
{{- end }}

{{/* A Deployment, down to the first fields of its one container. `role` names its program and its
     key, and `values` are its own. */}}
{{- define "tunefarm.pods" -}}
selector:
  matchLabels: {{- include "tunefarm.labels" . | nindent 4 }}
template:
  metadata:
    labels: {{- include "tunefarm.labels" . | nindent 6 }}
    annotations:
      prometheus.io/scrape: "true"
      prometheus.io/port: "9470"
  spec:
    automountServiceAccountToken: false
    enableServiceLinks: false  # Their variables would pass for settings.
    terminationGracePeriodSeconds: 30
    imagePullSecrets: {{ toJson .top.Values.imagePullSecrets }}
    nodeSelector: {{ toJson (.values.nodeSelector | default dict) }}
    tolerations: {{ toJson (.values.tolerations | default list) }}
    securityContext:
      runAsNonRoot: true
      runAsUser: 10001
      fsGroup: 10001
      seccompProfile: {type: RuntimeDefault}
    volumes:
      - name: secrets
        projected:
          defaultMode: 288  # 0440
          sources:
            - secret:
                name: {{ .top.Values.keysSecret | quote }}
                items: [{key: {{ .role }}.key, path: key}]
            {{- if and (eq .role "coordinator") .top.Values.httpTokenSecret }}
            - secret:
                name: {{ .top.Values.httpTokenSecret | quote }}
                items: [{key: token, path: token}]
            {{- end }}
      {{- if eq .role "coordinator" }}
      - name: ledger
        {{- if .values.ledgerClaim }}
        persistentVolumeClaim: {claimName: {{ .values.ledgerClaim | quote }}}
        {{- else }}
        emptyDir: {}
        {{- end }}
      {{- end }}
    containers:
      - name: {{ .role }}
        image: {{ required "image must name the tunefarm image" .top.Values.image | quote }}
        command: [tunefarm-{{ .role }}, --metrics, "0.0.0.0:9470", --timing-lock, "", --log-format, {{ .top.Values.logFormat | quote }}]
        volumeMounts:
          - {name: secrets, mountPath: /secrets, readOnly: true}
          {{- if eq .role "coordinator" }}
          - {name: ledger, mountPath: /var/lib/tunefarm}
          {{- end }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        livenessProbe:
          httpGet: {path: /healthz, port: 9470}
          periodSeconds: 20
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: 9470}
          periodSeconds: 2
          timeoutSeconds: 2
{{- end }}

{{- define "tunefarm.workerArguments" -}}
- --farm=tcp://{{ .Release.Name }}-coordinator:7470
- --key=/secrets/key
{{- end }}

{{/* Scales the Deployment of .part on the work that waits for .workers. */}}
{{- define "tunefarm.autoscaler" }}
{{- $scaling := .values.autoscaling | default dict }}
{{- if $scaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ .top.Release.Name }}-{{ .part }}
  labels: {{- include "tunefarm.labels" . | nindent 4 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ .top.Release.Name }}-{{ .part }}}
  minReplicas: {{ $scaling.minReplicas }}
  maxReplicas: {{ $scaling.maxReplicas }}
  metrics:
    - type: External
      external:
        metric:
          name: tunefarm_waiting_work_seconds
          selector:
            matchLabels: {workers: {{ .workers }}}
        target: {type: AverageValue, averageValue: {{ $scaling.secondsPerWorker | quote }}}
{{- end }}
{{- end }}
