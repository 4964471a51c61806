# managed-resource/postgres as a CloudNativePG Cluster in the Environment's namespace, with the same
# settings as ../aws-catalog. The Environment's service account must be allowed to manage Clusters.
apiVersion: joomiz.io/v1alpha1
kind: Provisioner
metadata:
  name: cloudnativepg
spec:
  category: managed-resource
  namespaceSelector: {}
  types: []
  kubernetes: {}
  catalog:
    postgres:
      base: object
      holdsData: true
      settings:
        storage-gb: {type: integer, minimum: 20, maximum: 500, to: spec.storage.size, format: "{}Gi"}
        flavor:
          type: string
          default: cf-plan-small
          to: spec.resources.requests.memory
          values: {cf-plan-small: 1Gi, cf-plan-large: 8Gi}
      fixed:
        apiVersion: postgresql.cnpg.io/v1
        kind: Cluster
        spec: {instances: 2}
      initial:
        metadata:
          name: ${{ resource.uniqueName }}
      # CloudNativePG makes the Service <cluster>-rw, and the Secret <cluster>-app with the login.
      outputs: {cluster: metadata.name}
