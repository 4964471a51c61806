{{- $read := list "get" "list" "watch" }}
{{- $write := concat $read (list "create" "update" "patch" "delete" "deletecollection") }}
{{- $roles := list
  (dict "name" "view" "partOf" "view" "environments" $read "previews" $read)
  (dict "name" "edit" "partOf" "edit" "environments" $write "previews" $write)
  (dict "name" "approver" "partOf" "admin" "environments" (concat $read (list "patch" "approve")) "previews" $read)
  (dict "name" "overrider" "partOf" "" "environments" (concat $read (list "patch" "override")) "previews" $read)
}}
{{- range $roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: joomiz-{{ .name }}
  labels:
    {{- include "joomiz.labels" $ | nindent 4 }}
    {{- if and $.Values.aggregateRoles .partOf }}
    rbac.authorization.k8s.io/aggregate-to-{{ .partOf }}: "true"
    {{- end }}
rules:
  - {apiGroups: [joomiz.io], resources: [environments], verbs: {{ toJson .environments }}}
  - {apiGroups: [joomiz.io], resources: [previews, notifiers], verbs: {{ toJson .previews }}}
  - {apiGroups: [joomiz.io], resources: [historyentries], verbs: {{ toJson $read }}}
{{- end }}
