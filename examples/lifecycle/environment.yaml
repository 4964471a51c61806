apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: lifecycle
spec:
  vars:
    edition: 1
  joomizYaml: |
    resources:
      orders-db:
        type: managed-resource/postgres
        settings:
          connection-limit: 20
          parameters:
            work_mem: 16MB
        lifecycle:
          prevent-destroy: true
          ignore-changes: [parameters.work_mem]   # the database's administrators tune this
      cache-db:
        type: managed-resource/postgres
        settings:
          name: ${{ environment.namespace }}_cache_${{ vars.edition }}
        lifecycle:
          create-before-destroy: true             # a new edition exists before the old one goes
      scratch-db:
        type: managed-resource/postgres
        lifecycle:
          replace-triggered-by: [resources.cache-db.outputs.database]
