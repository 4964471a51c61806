# A database with a user for its application and one for reports. Migrations run as the owner.
apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: users
spec:
  joomizYaml: |
    resources:
      db:
        type: managed-resource/postgres
      app:
        type: managed-resource/postgres-user
        settings:
          database: ${{ resources.db.outputs.database }}
          access: write
          password-version: 1    # raise it to rotate the password
      reports:
        type: managed-resource/postgres-user
        settings:
          database: ${{ resources.db.outputs.database }}
          access: read
    outputs:
      MIGRATIONS_URL: ${{ resources.db.outputs.url }}
      DATABASE_URL: ${{ resources.app.outputs.url }}
      REPORTS_URL: ${{ resources.reports.outputs.url }}
