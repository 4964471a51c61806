# kubectl create configmap orders --from-file=examples/postgres/joomiz.yaml
apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: staging
spec:
  joomizYamlFrom:
    configMapKeyRef: {name: orders, key: joomiz.yaml}
  vars:
    connections: 30
