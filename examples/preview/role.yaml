# All that a pull request's pipeline needs: no cloud credential, no Secret and no Environment.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: previewer
rules:
  - apiGroups: [joomiz.io]
    resources: [previews]
    verbs: [create, get, delete]
