# What `joomiz plan test -f FILE` makes. The answer comes in its status:
#   kubectl get preview more-connections -o jsonpath={.status.plan.text}
apiVersion: joomiz.io/v1alpha1
kind: Preview
metadata:
  name: more-connections
spec:
  environment: test
  joomizYaml: |
    resources:
      shop-db:
        type: managed-resource/postgres
        settings:
          name: shop
          connection-limit: 50
