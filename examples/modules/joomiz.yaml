# Two services from one module. Try it with: joomiz plan shop -f examples/modules
resources: {}
modules:
  service:
    source: ./service
    for-each: [orders, billing]
    inputs:
      name: ${{ each.key }}
      image: example.com/${{ each.key }}:1.4
outputs:
  DEPLOYMENTS: "${{ [for it in modules.service : it.outputs.deployment] }}"
