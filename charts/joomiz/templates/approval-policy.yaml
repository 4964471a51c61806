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
    - name: me
      expression: request.userInfo.username.replace('%', '%25').replace(',', '%2C')
    # Each of these two is an id, a colon, and users with commas between them.
    {{- range $name, $key := dict "names" "approved-by" "override" "override" }}
    - name: {{ $name }}
      expression: object.metadata.?annotations[?'joomiz.io/{{ $key }}'].orValue('')
    - name: old{{ title $name }}
      expression: "oldObject == null ? '' : oldObject.metadata.?annotations[?'joomiz.io/{{ $key }}'].orValue('')"
    {{- end }}
    - name: reason
      expression: object.metadata.?annotations[?'joomiz.io/override-reason'].orValue('')
    - name: oldReason
      expression: "oldObject == null ? '' : oldObject.metadata.?annotations[?'joomiz.io/override-reason'].orValue('')"
    # No plan of a new object has its id yet, so a backup may bring old names back. Only a Preview's id comes earlier.
    - name: changesNames
      expression: "!(variables.names in ['', variables.oldNames]) && (oldObject != null || variables.names.startsWith('v-'))"
    - name: changesOverride
      expression: >-
        variables.override != '' && (oldObject != null || variables.override.startsWith('v-'))
        && (variables.override != variables.oldOverride || !(variables.reason in ['', variables.oldReason]))
    - name: reach
      expression: "{'Never': 0, 'Manual': 0, 'SelfHeal': 1, 'Auto': 2}"
  # Withdrawing an approval, or applying less unasked, needs no right.
  validations:
    - expression: variables.plan in ['', variables.oldPlan] || variables.mayApprove
      message: approving a plan needs the verb approve on this Environment, as in the role joomiz-approver
      reason: Forbidden
    - expression: >-
        !variables.changesNames || variables.plan.matches('^[prv]-[a-z0-9]+$') && (
          variables.oldPlan == variables.plan && variables.oldNames.startsWith(variables.plan + ':')
            ? variables.names == variables.oldNames + ',' + variables.me
            : variables.names == variables.plan + ':' + variables.me
              || variables.oldPlan != '' && variables.oldNames.startsWith(variables.plan + ':')
                 && variables.names == variables.oldNames + ',' + variables.me)
      message: joomiz.io/approved-by may gain only your own user, for the id in joomiz.io/approve, and has to keep the names that it has for that id; joomiz apply does so
      reason: Forbidden
    - expression: "!variables.changesNames || variables.mayApprove"
      message: approving a plan needs the verb approve on this Environment, as in the role joomiz-approver
      reason: Forbidden
    - expression: "!variables.changesOverride || authorizer.requestResource.check('override').allowed()"
      message: passing a window or a freeze needs the verb override on this Environment, as in the role joomiz-overrider
      reason: Forbidden
    - expression: >-
        !variables.changesOverride || variables.reason.trim() != ''
        && variables.override == variables.override.split(':', 2)[0] + ':' + variables.me
      message: joomiz.io/override takes a plan's id and your own user, and needs joomiz.io/override-reason; joomiz override writes both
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
