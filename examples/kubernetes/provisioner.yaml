apiVersion: joomiz.io/v1alpha1
kind: Provisioner
metadata:
  name: kubernetes
spec:
  category: kubernetes
  namespaceSelector: {}
  kubernetes: {}
