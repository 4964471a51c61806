# kubectl -n joomiz-system create secret generic folders --from-literal=token=...
apiVersion: joomiz.io/v1alpha1
kind: Provisioner
metadata:
  name: folders
spec:
  category: disk
  namespaceSelector: {}
  http:
    url: http://127.0.0.1:8090
    tokenSecretRef: {name: folders, key: token}
