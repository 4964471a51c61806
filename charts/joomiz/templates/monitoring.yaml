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
  {{- include "joomiz.metadata" (list . "joomiz") | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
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
  {{- include "joomiz.metadata" (list . "joomiz") | nindent 2 }}
    {{- with .Values.alerts.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "joomiz.metadata" (list . "joomiz-dashboard") | nindent 2 }}
    {{- with .Values.dashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  joomiz.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
