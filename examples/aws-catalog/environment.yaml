apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: test
spec:
  joomizYaml: |
    resources:
      shop-db:
        type: managed-resource/postgres
        settings:
          storage-gb: 20
          flavor: cf-plan-small
    outputs:
      DATABASE_HOST: ${{ resources.shop-db.outputs.host }}
