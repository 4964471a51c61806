apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [environment.yaml]
# The ConfigMap's name ends in a hash of the file. So an edit changes the Environment too, and nothing
# that waits for it takes the old status for the new one.
configMapGenerator:
  - name: orders
    files: [joomiz.yaml]
    options:
      annotations:
        kustomize.toolkit.fluxcd.io/substitute: disabled
configurations: [name-reference.yaml]
