image:
  # Where you have pushed the result of `make image`.
  repository: joomiz
  # By default, the chart's appVersion. A digest goes after the tag: 0.1.0@sha256:...
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# For each Deployment. One replica leads, and the others stand by.
replicas: 2
# Each name gets a Deployment of its own, for the Environments labelled joomiz.io/shard=NAME.
shards: []
leaseSeconds: 15
# json or text.
logFormat: json
# A little more than the longest applyTimeout of a Provisioner, so that a running call is recorded.
terminationGracePeriodSeconds: 3660

# The memory limit is for the operator and its providers together: see providers.memory.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 2Gi}

# The namespaces whose service accounts the backend `kubernetes` may act as. They must exist.
impersonation:
  namespaces: []
# The service accounts of this namespace that a Provisioner's `identity` may get a token for.
identityServiceAccounts: []

# Setting the approval annotation, or a policy that applies or destroys unasked, needs the verb `approve`.
# Without it, approvers' names are unverified, so they count for no quorum, and no override counts.
approvalPolicy:
  enabled: true
crds:
  install: true
# The ClusterRoles joomiz-view, joomiz-edit and joomiz-approver become part of view, edit and admin.
aggregateRoles: true

providers:
  # A volume source, such as `image: {reference: ...}` or `persistentVolumeClaim: {claimName: ...}`,
  # as `tofu providers mirror` writes it, or unpacked as HOST/NAMESPACE/NAME/VERSION/OS_ARCH.
  volume: {}
  # The URL of a network mirror, which stands in for every registry.
  mirror: ""
  # Where to download a provider whose source names no host.
  registry: registry.opentofu.org
  # How many provider processes may run.
  max: 16
  # How much memory they may take together, such as 3Gi. By default resources.limits.memory, less what the
  # operator keeps for itself: half of it, and at most 1Gi.
  memory: ""

modules:
  # Where to fetch a module whose source names no host. By default providers.registry.
  registry: ""
  # How much memory the files of all fetched sources may take.
  memory: 256Mi

notifications:
  # The hosts that tenants' Notifiers may reach. These are Slack's and Teams'. Those in this namespace reach any.
  hosts: [hooks.slack.com, "*.webhook.office.com", "*.logic.azure.com", "*.api.powerplatform.com"]

history:
  # How long an entry is kept, and how much all of them may take.
  age: 90d
  size: 256Mi

serviceMonitor:
  enabled: false
  labels: {}
alerts:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
podDisruptionBudget:
  enabled: false
networkPolicy:
  enabled: false
  # The peers that may read /metrics. With none, nobody may.
  metricsFrom: []
  # Rules for the API server, DNS, every backend and the Notifiers' receivers. With none, egress is not limited.
  egress: []

serviceAccountAnnotations: {}
# Leaves the user and group ids to the platform, as OpenShift demands.
platformAssignsUser: false
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
