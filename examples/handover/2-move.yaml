# Gives the resource another id. Entries that have been carried out may stay in the file.
apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: handover
spec:
  joomizYaml: |
    resources:
      archive-db:
        type: managed-resource/postgres
        settings:
          name: legacy
          connection-limit: 30
    imports:
      - {to: legacy, id: legacy}
    moved:
      - {from: legacy, to: archive-db}
