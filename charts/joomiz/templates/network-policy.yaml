{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "joomiz.metadata" (list $ "joomiz") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: joomiz}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  {{- with .metricsFrom }}
  ingress:
    - {from: {{ toJson . }}, ports: [{port: http}]}
  {{- end }}
  {{- with .egress }}
  egress: {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}
