apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: {{ .Release.Name }}
spec:
  vars:
    connections: {{ .Values.connections }}
  {{- /* Helm would take the file's references for its own, so the file stays outside templates/. */}}
  joomizYaml: |
    {{- .Files.Get "joomiz.yaml" | nindent 4 }}
