# For every namespace that is labelled stage=production.
apiVersion: joomiz.io/v1alpha1
kind: ApplyPolicy
metadata:
  name: production
spec:
  namespaceSelector:
    matchLabels: {stage: production}
  windows:
    - {schedule: "0 8 * * MON-THU", duration: 9h, timeZone: Europe/Berlin}
  approvalModes: [Manual, SelfHeal, Never]
  deletionPolicies: [Retain, DestroyOnApproval]
  minInterval: 30s
  rules:
    - name: no-open-ports
      when: |
        anytrue([
          for c in plan.changes : contains(try(c.after.cidr_blocks, []), "0.0.0.0/0")
          if c.type == "terraform/aws_security_group_rule" && try(c.after.type, "") == "ingress"
        ])
      then: Deny
      message: Put a load balancer in front of it.
    - name: four-eyes
      when: plan.destructive
      then: RequireApprovers
      approvers: 2
    - name: many-connections
      when: 'anytrue([for c in plan.changes : try(c.after["connection-limit"] > 100, false)])'
      then: Warn
      message: A pooler would serve better.
