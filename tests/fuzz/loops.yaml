vars:
  stage: {type: string}
  zones: {type: "map(number)", default: {a: 0}}
  sizes: {type: "list(object({size = optional(number, 1)}))", default: [{}]}
locals:
  name: shop-${{ vars.stage }}
  login: {user: "${{ upper(locals.name) }}", password: "${{ secrets.db.password }}"}
data:
  zones: {type: cloud/zones}
resources:
  net:
    type: cloud/net
    for-each: ${{ vars.zones }}
    enabled: ${{ vars.stage != "test" }}
    settings:
      range: ${{ cidrsubnet("10.0.0.0/16", 8, each.value) }}
      login: ${{ jsonencode(locals.login) }}
  host:
    type: cloud/host
    for-each: ${{ data.zones.outputs.names }}
    depends-on: ['net["a"]']
    settings: {net: "${{ resources.net[each.key].outputs.id }}", text: '${{ file("hello.txt") }}'}
    lifecycle: {replace-triggered-by: ["resources.net[each.key].outputs.id"], prevent-destroy: true}
imports: [{to: 'net["a"]', id: "${{ locals.name }}"}]
moved: [{from: old, to: net}]
removed: [{from: 'gone["x"]', destroy: false}]
checks:
  some: {value: "${{ length(resources.net) }}", at-least: 1}
outputs:
  all: "${{ [for it in resources.net : it.outputs.id] }}"
