vars:
  stage: {type: string}
environments:
  network: {name: "network-${{ vars.stage }}"}
  data: {name: "data-${{ vars.stage }}"}
resources:
  settings:
    type: kubernetes/object
    for-each: ${{ environments.network.outputs.subnets }}
    settings:
      apiVersion: v1
      kind: Secret
      metadata:
        name: app-${{ vars.stage }}-${{ each.key }}
      stringData:
        TRUSTED_PROXIES: ${{ each.value }}
        DATABASE_URL: ${{ environments.data.outputs.url }}
