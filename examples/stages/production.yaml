# Each file waits for test, and for an approval.
apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: network-production
spec:
  joomizYamlFrom:
    configMapKeyRef: {name: stages, key: network.yaml}
  vars: {stage: production, range: 10.2.0.0/16}
  dependsOn: [{name: network-test, sameFile: true}]
---
apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: data-production
spec:
  joomizYamlFrom:
    configMapKeyRef: {name: stages, key: data.yaml}
  vars: {stage: production}
  dependsOn: [{name: data-test, sameFile: true}]
---
apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: app-production
spec:
  joomizYamlFrom:
    configMapKeyRef: {name: stages, key: app.yaml}
  vars: {stage: production}
  dependsOn: [{name: app-test, sameFile: true}]
