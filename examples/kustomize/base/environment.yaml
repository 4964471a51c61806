apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: orders
spec:
  joomizYamlFrom:
    configMapKeyRef: {name: orders, key: joomiz.yaml}
