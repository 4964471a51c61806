# One database for each tenant, a ConfigMap that lists them, and one more database in production only.
# It needs the Provisioners of examples/postgres and examples/kubernetes.
apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata:
  name: tenants
spec:
  vars:
    stage: test
    tenants:
      north: {}
      south: {connections: 30}
  joomizYaml: |
    vars:
      stage: {type: string}
      tenants: {type: "map(object({connections = optional(number, 10)}))"}
    locals:
      is-production: ${{ vars.stage == "production" }}
    resources:
      db:
        type: managed-resource/postgres
        for-each: ${{ vars.tenants }}
        settings:
          connection-limit: '${{ each.value.connections * (locals.is-production ? 2 : 1) }}'
      reports:
        type: managed-resource/postgres
        enabled: ${{ locals.is-production }}
      directory:
        type: kubernetes/object
        settings:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: ${{ environment.name }}-databases
          data: '${{ {for tenant, db in resources.db : tenant => db.outputs.database} }}'
    outputs:
      TENANTS: ${{ join(",", keys(resources.db)) }}
      REPORTS_URL: ${{ try(resources.reports.outputs.url, null) }}
