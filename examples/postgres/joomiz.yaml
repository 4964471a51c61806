# One file for several Environments, which differ in their vars: see environment-from-configmap.yaml.
resources:
  orders-db:
    type: managed-resource/postgres
    settings:
      connection-limit: ${{ vars.connections }}
      parameters:
        work_mem: 16MB
        search_path: orders, public
      extensions: [citext, pg_trgm]
  reports-db:
    type: managed-resource/postgres
    settings:
      parameters:
        statement_timeout: 5min
        application_name: reports on ${{ resources.orders-db.outputs.database }}
outputs:
  ORDERS_URL: ${{ resources.orders-db.outputs.url }}
  REPORTS_URL: ${{ resources.reports-db.outputs.url }}
  LABEL: ${{ environment.namespace }}/${{ environment.name }}
