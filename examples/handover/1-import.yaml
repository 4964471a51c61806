# Takes over a database that was made by hand. The Provisioner needs `allowImport: true`.
#   psql "$ADMIN_URL" -c "CREATE DATABASE legacy CONNECTION LIMIT 30"
#   joomiz import handover managed-resource/postgres legacy
apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: handover
spec:
  joomizYaml: |
    resources:
      legacy:
        type: managed-resource/postgres
        settings:
          name: legacy
          connection-limit: 30
    imports:
      - {to: legacy, id: legacy}
