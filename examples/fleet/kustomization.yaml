# Three Environments of one file, to review and roll out together.
#   kubectl apply -k examples/fleet
#   joomiz plans -l app=shop
#   joomiz apply -l app=shop --batch 1
# After an edit of joomiz.yaml, and before it is applied:
#   joomiz plan -f examples/fleet/joomiz.yaml -l app=shop -o markdown
resources: [environments.yaml]
configMapGenerator:
  - {name: shop, files: [joomiz.yaml], options: {disableNameSuffixHash: true}}
