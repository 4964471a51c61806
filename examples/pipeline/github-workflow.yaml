# For a runner that has joomiz and kubectl, and a kubeconfig with only the Role of examples/preview/role.yaml.
name: plan
on:
  pull_request:
    paths: ["examples/kustomize/**"]
permissions:
  contents: read
  pull-requests: write
jobs:
  plan:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - run: examples/pipeline/plan.sh shop examples/kustomize/test examples/kustomize/production > plan.md
      - if: ${{ !cancelled() }}
        run: gh pr comment "$NUMBER" --body-file plan.md --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
