---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: notifiers.joomiz.io
spec:
  group: joomiz.io
  names:
    categories:
    - joomiz
    kind: Notifier
    plural: notifiers
    singular: notifier
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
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
        description: Sends the events of its namespace's Environments to a chat or a webhook. One in the operator's namespace hears of all Environments.
        properties:
          spec:
            description: Who hears of what.
            properties:
              environmentSelector:
                description: Only of Environments with these labels.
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
              events:
                description: The reasons of the events to send. By default all.
                items:
                  description: Of an event. The last eight are also those of the condition Stalled.
                  enum:
                  - Planned
                  - PlanDenied
                  - ApprovalAccepted
                  - ApprovalWaiting
                  - ApprovalRejected
                  - ApplyStarted
                  - ApplyPaused
                  - ApplySucceeded
                  - ApplyStopped
                  - DriftDetected
                  - DriftResolved
                  - StateChanged
                  - Unchecked
                  - RefreshOverdue
                  - NeedsApproval
                  - BackingOff
                  - CheckFailed
                  - CheckPassed
                  - OutputsChanged
                  - InvalidFile
                  - InvalidSpec
                  - ApplyFailed
                  - OutputsNotWritten
                  - DeletionBlocked
                  - RecordUnreadable
                  - RecordNeedsAdoption
                  - RecordNotSaved
                  type: string
                maxItems: 50
                type: array
              signingSecretRef:
                description: The key that signs each request, as Standard Webhooks has it.
                nullable: true
                properties:
                  key:
                    description: The key within its data.
                    maxLength: 253
                    pattern: ^[-._a-zA-Z0-9]+$
                    type: string
                  name:
                    description: The object's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - key
                - name
                type: object
              type:
                description: Slack and Teams get one message for all that happens together. Webhook gets each event as a signed CloudEvent, at least once.
                enum:
                - Slack
                - Teams
                - Webhook
                type: string
              urlSecretRef:
                description: The URL, in a Secret of this namespace. If that has a ca.crt too, it takes the place of the system's certificates.
                properties:
                  key:
                    description: The key within its data.
                    maxLength: 253
                    pattern: ^[-._a-zA-Z0-9]+$
                    type: string
                  name:
                    description: The object's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - key
                - name
                type: object
            required:
            - type
            - urlSecretRef
            type: object
            x-kubernetes-validations:
            - message: signingSecretRef goes with the type Webhook, and only with that
              rule: has(self.signingSecretRef) == (self.type == 'Webhook')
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
        title: Notifier
        type: object
    served: true
    storage: true
    subresources:
      status: {}
