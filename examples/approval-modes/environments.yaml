# Every plan waits for a person.
apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: manual
spec:
  approval: Manual
  joomizYaml: |
    resources:
      db: {type: managed-resource/postgres, settings: {connection-limit: 10}}
---
# Edits of the file wait for a person, and a setting that is changed by hand is reverted unasked.
apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: self-heal
spec:
  approval: SelfHeal
  joomizYaml: |
    resources:
      db: {type: managed-resource/postgres, settings: {connection-limit: 10}}
---
# Any plan that deletes and replaces nothing is applied unasked.
apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: auto
spec:
  approval: Auto
  joomizYaml: |
    resources:
      db: {type: managed-resource/postgres, settings: {connection-limit: 10}}
---
# It shows what it would do, and does nothing.
apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: never
spec:
  approval: Never
  joomizYaml: |
    resources:
      db: {type: managed-resource/postgres, settings: {connection-limit: 10}}
