# Network, data and app in three stages, from one file each: kubectl apply -k examples/stages
# It needs the Provisioners of examples/postgres and examples/kubernetes, and the rights in docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [dev.yaml, test.yaml, production.yaml]
configMapGenerator:
  - name: stages
    files: [network.yaml, data.yaml, app.yaml]
generatorOptions:
  disableNameSuffixHash: true
