# An edit is applied here at once.
apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: network-dev
spec:
  joomizYamlFrom:
    configMapKeyRef: {name: stages, key: network.yaml}
  vars: {stage: dev, range: 10.0.0.0/16}
  approval: Auto
---
apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: data-dev
spec:
  joomizYamlFrom:
    configMapKeyRef: {name: stages, key: data.yaml}
  vars: {stage: dev}
  approval: Auto
---
apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: app-dev
spec:
  joomizYamlFrom:
    configMapKeyRef: {name: stages, key: app.yaml}
  vars: {stage: dev}
  approval: Auto
