---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: applypolicies.joomiz.io
spec:
  group: joomiz.io
  names:
    categories:
    - joomiz
    kind: ApplyPolicy
    plural: applypolicies
    singular: applypolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.freeze.reason
      name: Freeze
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Limits the applies of chosen Environments, be they approved, unasked or destroying. Drift detection goes on. Where several select an Environment, all of them hold.
        properties:
          spec:
            description: What may be applied when, and on whose word.
            properties:
              approvalModes:
                description: The values of spec.approval that count. Another one applies unasked only what these would. With only Never, nothing is applied.
                items:
                  enum:
                  - Manual
                  - SelfHeal
                  - Auto
                  - Never
                  type: string
                maxItems: 4
                minItems: 1
                nullable: true
                type: array
              deletionPolicies:
                description: The values of spec.deletionPolicy that count. Without Destroy, a destroy needs an approval. With only Retain, none runs.
                items:
                  enum:
                  - Retain
                  - DestroyOnApproval
                  - Destroy
                  type: string
                maxItems: 3
                minItems: 1
                nullable: true
                type: array
              environmentSelector:
                description: Narrows it to Environments with these labels. One that it has selected stays so when its labels change, until this selector does.
                nullable: true
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                    items:
                      description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
              freeze:
                description: While it is there, no apply starts, and a running one pauses.
                nullable: true
                properties:
                  reason:
                    description: The status of each Environment that waits repeats it.
                    maxLength: 200
                    minLength: 1
                    type: string
                required:
                - reason
                type: object
              minInterval:
                description: A shorter spec.interval counts as this.
                maxLength: 32
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at least 1s, such as 60s or 5m
                  rule: duration(self) >= duration('1s')
              namespaceSelector:
                description: The namespaces that it holds for. Unset, it holds for all.
                nullable: true
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                    items:
                      description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
              rules:
                description: Each is asked of every plan that has changes.
                items:
                  properties:
                    approvers:
                      description: How many different users have to approve.
                      format: uint8
                      maximum: 10.0
                      minimum: 1.0
                      nullable: true
                      type: integer
                    message:
                      description: Tells the team what to do.
                      maxLength: 300
                      type: string
                    name:
                      description: Plans name it.
                      maxLength: 63
                      pattern: ^[-_.a-zA-Z0-9]+$
                      type: string
                    then:
                      description: Deny, RequireApprovers or Warn.
                      enum:
                      - Deny
                      - RequireApprovers
                      - Warn
                      type: string
                    when:
                      description: An expression over plan.changes, plan.destructive, environment.name and environment.namespace. If it fails, the rule counts as matched.
                      maxLength: 8192
                      minLength: 1
                      type: string
                  required:
                  - name
                  - then
                  - when
                  type: object
                  x-kubernetes-validations:
                  - message: approvers goes with RequireApprovers, and only with that
                    rule: has(self.approvers) == (self.then == 'RequireApprovers')
                maxItems: 100
                type: array
              windows:
                description: If there are any, an apply starts only within one of them.
                items:
                  properties:
                    duration:
                      description: How long it stays open, such as 9h.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration of at least 1s in hours, minutes or seconds, such as 30m or 48h
                        rule: self.matches('^[+]?([0-9.]+(h|m|[mnuµμ]?s))+$') && duration(self) >= duration('1s')
                    schedule:
                      description: When it opens, in the five fields of cron, such as 0 8 * * MON-THU.
                      maxLength: 200
                      minLength: 1
                      type: string
                    timeZone:
                      description: The zone of the schedule, such as Europe/Berlin. By default UTC.
                      maxLength: 64
                      nullable: true
                      type: string
                  required:
                  - duration
                  - schedule
                  type: object
                maxItems: 50
                type: array
            type: object
          status:
            default:
              observedGeneration: -1
            description: Whether it is in force.
            nullable: true
            properties:
              conditions:
                description: Ready, whose message says why not.
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
            required:
            - observedGeneration
            type: object
        required:
        - spec
        title: ApplyPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
