apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: shop-asia
  labels: {app: shop}
spec:
  joomizYamlFrom:
    configMapKeyRef: {name: shop, key: joomiz.yaml}
---
apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: shop-europe
  labels: {app: shop}
spec:
  joomizYamlFrom:
    configMapKeyRef: {name: shop, key: joomiz.yaml}
---
apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: shop-us
  labels: {app: shop}
spec:
  joomizYamlFrom:
    configMapKeyRef: {name: shop, key: joomiz.yaml}
