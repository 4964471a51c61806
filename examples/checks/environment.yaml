# Reads an object that somebody else keeps. The Provisioner of examples/kubernetes needs `dataTypes: [object]`.
#   kubectl create configmap platform --from-literal=region=eu --from-literal=free-slots=5
apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: checks
spec:
  joomizYaml: |
    data:
      platform:
        type: kubernetes/object
        settings: {apiVersion: v1, kind: ConfigMap, metadata: {name: platform}}
    resources:
      settings:
        type: kubernetes/object
        settings:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: shop-region}
          data:
            region: ${{ data.platform.outputs.data.region }}
    checks:
      room-to-grow:
        value: ${{ data.platform.outputs.data.free-slots }}
        at-least: 2
        message: The platform is nearly full
    outputs:
      REGION: ${{ data.platform.outputs.data.region }}
