vars:
  stage: {type: string}
environments:
  network: {name: "network-${{ vars.stage }}"}
resources:
  db:
    type: managed-resource/postgres
    lifecycle:
      prevent-destroy: ${{ vars.stage == "production" }}
    settings:
      connection-limit: ${{ 10 * length(environments.network.outputs.subnets) }}
outputs:
  url: ${{ resources.db.outputs.url }}
