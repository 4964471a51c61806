{{/* A cluster has one Joomiz, so names don't depend on the release. */}}
{{- define "joomiz.labels" -}}
app.kubernetes.io/name: joomiz
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of an object in the operator's namespace. Takes (list root name) or (list root name labels). */}}
{{- define "joomiz.metadata" -}}
name: {{ index . 1 }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- merge dict (slice . 2 | first | default dict) (include "joomiz.labels" (first .) | fromYaml) | toYaml | nindent 2 }}
{{- end }}

{{/* The name of a shard's Deployment, and of its Lease. The empty shard takes unlabelled Environments. */}}
{{- define "joomiz.name" -}}
joomiz{{ with . }}-shard-{{ . }}{{ end }}
{{- end }}

{{- define "joomiz.selector" -}}
app.kubernetes.io/name: joomiz
app.kubernetes.io/component: {{ include "joomiz.name" . }}
{{- end }}

{{/* Takes (list root name namespace roleKind), with an empty namespace for the whole cluster. */}}
{{- define "joomiz.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not (index . 2) }}Cluster{{ end }}RoleBinding
metadata:
  name: {{ index . 1 }}
  {{- with index . 2 }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "joomiz.labels" (first .) | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ index . 3 }}, name: {{ index . 1 }}}
subjects:
  - {kind: ServiceAccount, name: joomiz, namespace: {{ (first .).Release.Namespace | quote }}}
{{- end }}

{{/* A quantity such as 2Gi, 1.5G or 512e6, in bytes. */}}
{{- define "joomiz.bytes" -}}
{{- $units := dict "" 1 "m" 0.001 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
{{- $unit := regexFind "[a-zA-Z]*$" (toString .) }}
{{- if not (hasKey $units $unit) }}
{{- fail (printf "%v is not a quantity of memory, such as 2Gi" .) }}
{{- end }}
{{- mulf (trimSuffix $unit (toString .) | float64) (get $units $unit) | int64 }}
{{- end }}

{{/* In bytes, or empty for no budget. The operator keeps half of the limit for itself, and at most 1 GiB. */}}
{{- define "joomiz.providerMemory" -}}
{{- $limit := dig "limits" "memory" 0 (.resources | default dict) | default 0 | include "joomiz.bytes" | int64 }}
{{- if .providers.memory }}
{{- $budget := include "joomiz.bytes" .providers.memory | int64 }}
{{- if and $limit (ge $budget $limit) }}
{{- fail "providers.memory must be less than resources.limits.memory" }}
{{- end }}
{{- $budget }}
{{- else if $limit }}
{{- max (div $limit 2) (sub $limit 1073741824) }}
{{- end }}
{{- end }}
