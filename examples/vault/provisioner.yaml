# kubectl -n joomiz-system create secret generic vault --from-literal=token=...
apiVersion: joomiz.io/v1alpha1
kind: Provisioner
metadata:
  name: vault
spec:
  category: terraform
  namespaceSelector: {matchLabels: {team: shop}}
  types: [vault_generic_secret]
  terraform:
    source: hashicorp/vault
    version: 5.9.0
    config:
      address: https://vault.example.com
      token: ${{ secrets.vault.token }}
      # A child token would expire every 20 minutes, and each time cost a new process.
      skip_child_token: true
