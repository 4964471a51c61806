vars:
  stage: {type: string}
  range: {type: string}
  zones: {type: "map(number)", default: {a: 0, b: 1}}
locals:
  subnets: '${{ {for zone, n in vars.zones : zone => cidrsubnet(vars.range, 8, n)} }}'
resources:
  ingress:
    type: kubernetes/object
    for-each: ${{ locals.subnets }}
    settings:
      apiVersion: networking.k8s.io/v1
      kind: NetworkPolicy
      metadata:
        name: ${{ vars.stage }}-${{ each.key }}
      spec:
        podSelector:
          matchLabels: {stage: "${{ vars.stage }}", zone: "${{ each.key }}"}
        ingress:
          - from: [{ipBlock: {cidr: "${{ each.value }}"}}]
outputs:
  subnets: ${{ locals.subnets }}
