# A short-lived Environment, such as one for a pull request: it needs no approval to come or to go.
apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: review
spec:
  approval: Auto
  deletionPolicy: Destroy
  joomizYaml: |
    resources:
      db:
        type: managed-resource/postgres
        settings:
          connection-limit: 5
    outputs:
      DATABASE: ${{ resources.db.outputs.database }}
