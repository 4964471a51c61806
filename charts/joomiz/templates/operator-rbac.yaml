apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "joomiz.metadata" (list . "joomiz") | nindent 2 }}
  {{- with .Values.serviceAccountAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: joomiz-operator
  labels:
    {{- include "joomiz.labels" . | nindent 4 }}
rules:
  # Patched only for the finalizer, and in a dry run that shows whether the admission policy is in force.
  - {apiGroups: [joomiz.io], resources: [environments], verbs: [get, list, watch, patch]}
  - {apiGroups: [joomiz.io], resources: [previews], verbs: [list, watch, delete]}
  - {apiGroups: [joomiz.io], resources: [provisioners, allowedsources, applypolicies, notifiers], verbs: [list, watch]}
  - {apiGroups: [joomiz.io], resources: [environments/status, previews/status, provisioners/status, allowedsources/status], verbs: [patch]}
  - {apiGroups: [joomiz.io], resources: [applypolicies/status, notifiers/status], verbs: [patch]}
  - {apiGroups: [joomiz.io], resources: [historyentries], verbs: [get, list, create, patch, delete]}
  # The history names the commit that Flux or Argo CD has applied.
  - {apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations], verbs: [get]}
  - {apiGroups: [argoproj.io], resources: [applications], verbs: [list]}
  # An Environment may take its folder from a Flux source.
  - {apiGroups: [source.toolkit.fluxcd.io], resources: [gitrepositories, ocirepositories, buckets], verbs: [get]}
  # Files refer to Secrets, and outputs and plans are written to them.
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [""], resources: [configmaps, namespaces], verbs: [get, list, watch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
  # Tells when the API server started. A restore of etcd restarts it.
  - {nonResourceURLs: [/metrics/slis], verbs: [get]}
---
{{ include "joomiz.binding" (list . "joomiz-operator" "" "ClusterRole") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "joomiz.metadata" (list . "joomiz-operator") | nindent 2 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  # The queues of Notifiers.
  - {apiGroups: [""], resources: [configmaps], verbs: [create, delete]}
  {{- with .Values.identityServiceAccounts }}
  - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: {{ toJson . }}, verbs: [create]}
  {{- end }}
---
{{ include "joomiz.binding" (list . "joomiz-operator" .Release.Namespace "Role") }}
---
# The Leases tell `joomiz drift` whether an operator runs. They hold only a Pod's name and a time.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "joomiz.metadata" (list . "joomiz-lease-reader") | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [joomiz{{ range .Values.shards }}, joomiz-shard-{{ . }}{{ end }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "joomiz.metadata" (list . "joomiz-lease-reader") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: joomiz-lease-reader}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
---
# Only ever bound within a namespace: bound to the cluster, it would amount to cluster-admin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: joomiz-impersonator
  labels:
    {{- include "joomiz.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [impersonate]}
{{- range .Values.impersonation.namespaces }}
---
{{ include "joomiz.binding" (list $ "joomiz-impersonator" . "ClusterRole") }}
{{- end }}
