# Substitution would fail on ${{ }}, so the base in examples/kustomize turns it off for the file's ConfigMap.
# It still reaches the Environment, so a value can go through `vars`, as in `region: ${region}`.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: orders-production
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: infrastructure}
  path: ./examples/kustomize/production
  targetNamespace: shop
  interval: 10m
  prune: true
  # Ready once the file is applied, which takes as long as its approval does.
  wait: true
  timeout: 5m
  postBuild:
    substitute: {region: eu-west-1}
