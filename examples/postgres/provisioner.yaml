# Needs an administrator's URL in the operator's namespace:
#   kubectl -n joomiz-system create secret generic postgres-admin --from-literal=url=postgresql://...
apiVersion: joomiz.io/v1alpha1
kind: Provisioner
metadata:
  name: test-postgres
spec:
  category: managed-resource
  namespaceSelector: {}
  postgres:
    urlSecretRef: {name: postgres-admin, key: url}
