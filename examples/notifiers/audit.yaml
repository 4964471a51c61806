# In the operator's namespace, it hears of every Environment.
#   kubectl -n joomiz-system create secret generic audit \
#     --from-literal=url=https://audit.example.com/joomiz --from-literal=key="whsec_$(openssl rand -base64 32)"
apiVersion: joomiz.io/v1alpha1
kind: Notifier
metadata:
  name: audit
  namespace: joomiz-system
spec:
  type: Webhook
  urlSecretRef: {name: audit, key: url}
  signingSecretRef: {name: audit, key: key}
