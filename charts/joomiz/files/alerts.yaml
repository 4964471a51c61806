groups:
  - name: joomiz
    rules:
      - alert: JoomizHasNoLeader
        expr: max by (job) (joomiz_leader) == 0 or absent(joomiz_leader)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No operator leads, so nothing is read or applied."}
      - alert: JoomizProvisionerIsDown
        expr: min by (provisioner) (joomiz_provisioner_ready) == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Provisioner {{ $labels.provisioner }} is not ready. Its status says why."}
      - alert: JoomizEnvironmentIsStalled
        expr: sum(joomiz_stalled_environments) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} Environments need a fix. See kubectl get environments.joomiz.io -A."}
      - alert: JoomizDriftIsUnanswered
        expr: sum(joomiz_drifted_resources) > 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} resources have drifted. See joomiz drift -A."}
      - alert: JoomizResourcesAreUnchecked
        expr: sum(joomiz_unchecked_resources) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} resources can't be read. See joomiz drift -A."}
      - alert: JoomizRefreshesAreOverdue
        expr: sum(joomiz_overdue_environments) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} Environments have not been read for three intervals. See joomiz drift -A."}
      - alert: JoomizIsBackingOff
        expr: sum(joomiz_backing_off_environments) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Unasked applies fail or don't hold. See status.autoApproval."}
      - alert: JoomizApplyHasFailed
        expr: sum(increase(joomiz_applies_total{result="failed"}[15m])) > 0
        labels: {severity: info}
        annotations: {summary: "An apply has failed. See status.lastApply."}
      - alert: JoomizPlanIsWaiting
        expr: sum(joomiz_waiting_plans) > 0
        for: 24h
        labels: {severity: info}
        annotations: {summary: "Plans have been waiting for approval for a day."}
      - alert: JoomizRefreshesAreLate
        expr: histogram_quantile(0.99, sum by (le) (rate(joomiz_refresh_lateness_seconds_bucket[10m]))) > 30
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Refreshes start late. Raise a Provisioner's limits or the intervals, or add a shard."}
