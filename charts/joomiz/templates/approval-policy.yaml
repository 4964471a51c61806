{{- if .Values.approvalPolicy.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: joomiz-approval
  labels:
    {{- include "joomiz.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [joomiz.io], apiVersions: ["*"], resources: [environments], operations: [CREATE, UPDATE]}
  variables:
    - name: mayApprove
      expression: authorizer.requestResource.check('approve').allowed()
    - name: plan
      expression: object.metadata.?annotations[?'joomiz.io/approve'].orValue('')
    - name: oldPlan
      expression: "oldObject == null ? '' : oldObject.metadata.?annotations[?'joomiz.io/approve'].orValue('')"
    - name: reach
      expression: "{'Never': 0, 'Manual': 0, 'SelfHeal': 1, 'Auto': 2}"
  # Withdrawing an approval, or applying less unasked, needs no right.
  validations:
    - expression: variables.plan in ['', variables.oldPlan] || variables.mayApprove
      message: approving a plan needs the verb approve on this Environment, as in the role joomiz-approver
      reason: Forbidden
    - expression: >-
        variables.reach[object.spec.approval] <= (oldObject == null ? 0 : variables.reach[oldObject.spec.approval])
        || variables.mayApprove
      message: an approval mode that applies more unasked needs the verb approve on this Environment, as in the role joomiz-approver
      reason: Forbidden
    - expression: >-
        object.spec.deletionPolicy != 'Destroy' || oldObject != null && oldObject.spec.deletionPolicy == 'Destroy'
        || variables.mayApprove
      message: the deletionPolicy Destroy needs the verb approve on this Environment, as in the role joomiz-approver
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: joomiz-approval
  labels:
    {{- include "joomiz.labels" . | nindent 4 }}
spec:
  policyName: joomiz-approval
  validationActions: [Deny]
{{- end }}
