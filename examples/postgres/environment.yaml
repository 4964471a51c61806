apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: test
spec:
  interval: 5s
  joomizYaml: |
    resources:
      shop-db:
        type: managed-resource/postgres
        settings:
          name: shop
          connection-limit: 20
    outputs:
      DATABASE_URL: ${{ resources.shop-db.outputs.url }}
