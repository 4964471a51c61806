# kubectl create secret generic slack --from-literal=url=https://hooks.slack.com/services/...
# For Teams, write type: Teams, with the URL of a workflow that posts a webhook's card to a channel.
apiVersion: joomiz.io/v1alpha1
kind: Notifier
metadata:
  name: slack
spec:
  type: Slack
  urlSecretRef: {name: slack, key: url}
  events: [DriftDetected, Planned, PlanDenied, ApplySucceeded, ApplyFailed]
