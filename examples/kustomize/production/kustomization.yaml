apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
nameSuffix: -production
patches:
  - patch: |
      apiVersion: joomiz.io/v1alpha1
      kind: Environment
      metadata: {name: orders}
      spec:
        vars: {connections: 100}
