# A database, and its password in Vault. Needs the Provisioner of ../postgres too.
apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: vaulted
spec:
  joomizYaml: |
    resources:
      db:
        type: managed-resource/postgres
      db-login:
        type: terraform/vault_generic_secret # It reads its data back, which vault_kv_secret_v2 doesn't.
        settings:
          path: secret/${{ environment.namespace }}/db
          data_json:
            username: ${{ resources.db.outputs.username }}
            password: ${{ resources.db.outputs.password }}
