# Each file follows by itself once dev is Ready on it.
apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: network-test
spec:
  joomizYamlFrom:
    configMapKeyRef: {name: stages, key: network.yaml}
  vars: {stage: test, range: 10.1.0.0/16}
  approval: Auto
  dependsOn: [{name: network-dev, sameFile: true}]
---
apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: data-test
spec:
  joomizYamlFrom:
    configMapKeyRef: {name: stages, key: data.yaml}
  vars: {stage: test}
  approval: Auto
  dependsOn: [{name: data-dev, sameFile: true}]
---
apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: app-test
spec:
  joomizYamlFrom:
    configMapKeyRef: {name: stages, key: app.yaml}
  vars: {stage: test}
  approval: Auto
  dependsOn: [{name: app-dev, sameFile: true}]
