# The scripts beside this file each change its database by hand, and answer that drift in one way.
#   make up && source .playground/servers/env
#   kubectl apply -f examples/answers/environment.yaml && joomiz apply orders
apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: orders
spec:
  approval: Manual
  joomizYaml: |
    resources:
      db:
        type: managed-resource/postgres
        settings:
          name: orders_of_the_shop
          connection-limit: 20   # absorb.sh edits this line
