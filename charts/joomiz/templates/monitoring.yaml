apiVersion: v1
kind: Service
metadata:
  {{- include "joomiz.metadata" (list . "joomiz") | nindent 2 }}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: joomiz}
  ports:
    - {name: http, port: 8080, targetPort: http}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "joomiz.metadata" (list . "joomiz" .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: joomiz}
  endpoints:
    - port: http
      # A job for each shard, so that one without a leader shows.
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component], targetLabel: job}
{{- end }}
{{- if .Values.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "joomiz.metadata" (list . "joomiz" .Values.alerts.labels) | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | trim | nindent 2 }}
    {{- /* A shard whose Pods are all gone has no series to be 0. */}}
    {{- if and .Values.shards .Values.serviceMonitor.enabled }}
    - name: joomiz-shards
      rules:
        {{- range prepend .Values.shards "" }}
        - alert: JoomizShardIsDown
          expr: absent(joomiz_leader{job="{{ include "joomiz.name" . }}"})
          for: 5m
          labels: {severity: critical}
          annotations: {summary: "No operator of {{ include "joomiz.name" . }} runs, so its Environments are not read."}
        {{- end }}
    {{- end }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "joomiz.metadata" (list . "joomiz-dashboard" .Values.dashboard.labels) | nindent 2 }}
data:
  joomiz.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
