# Delete it to thaw. In an emergency: joomiz override ENV --reason "..."
apiVersion: joomiz.io/v1alpha1
kind: ApplyPolicy
metadata:
  name: year-end
spec:
  namespaceSelector:
    matchLabels: {stage: production}
  freeze: {reason: year end}
