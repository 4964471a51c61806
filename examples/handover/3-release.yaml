# Lets go of the database, which stays as it is.
apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: handover
spec:
  joomizYaml: |
    resources: {}
    imports:
      - {to: legacy, id: legacy}
    moved:
      - {from: legacy, to: archive-db}
    removed:
      - {from: archive-db, destroy: false}
