resources:
  orders-db:
    type: managed-resource/postgres
    settings:
      connection-limit: ${{ vars.connections }}
outputs:
  DATABASE_URL: ${{ resources.orders-db.outputs.url }}
