---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: environments.joomiz.io
spec:
  group: joomiz.io
  names:
    categories:
    - joomiz
    kind: Environment
    plural: environments
    shortNames:
    - env
    singular: environment
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.drift.count
      name: Drift
      type: integer
    - jsonPath: .status.plan.summary
      name: Changes
      type: string
    - jsonPath: .status.plan.id
      name: Plan
      type: string
    - jsonPath: .status.plan.omittedSummary
      name: Omitted
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Infrastructure described by a joomiz.yaml. Joomiz keeps comparing it with reality and writes drift and a plan into the status. The annotation joomiz.io/approve, set to status.plan.id, applies exactly that plan, and joomiz.io/approved-by names who approves it. A new value in the annotation joomiz.io/refresh refreshes at once. The annotation joomiz.io/hold lists resources to which no change is made. The annotation joomiz.io/cancel, set to status.lastApply.id, stops that apply.
        properties:
          spec:
            description: The file that says what the Environment should hold, and how to watch over it.
            properties:
              approval:
                default: Manual
                description: 'Who lets a plan go ahead. Manual: the annotation joomiz.io/approve. SelfHeal: also Joomiz, if the plan only reverts changed settings. Auto: also Joomiz, unless it deletes, replaces or is incomplete. Never: nobody.'
                enum:
                - Manual
                - SelfHeal
                - Auto
                - Never
                type: string
              compareReferences:
                description: 'Whether to look for drift in settings that hold a reference to a Secret or to another resource. Unset: yes for the backends terraform and kubernetes, and no for postgres, http and catalog types.'
                nullable: true
                type: boolean
              deletionPolicy:
                default: Retain
                description: 'What deleting the Environment does. Retain: resources, record and outputs stay, and the same Environment made again carries on. DestroyOnApproval: the deletion waits for the approval of a plan that destroys the resources. Destroy: that plan runs unasked.'
                enum:
                - Retain
                - DestroyOnApproval
                - Destroy
                type: string
              dependsOn:
                description: No plan starts before these Environments are Ready, unless it only repairs drift.
                items:
                  properties:
                    name:
                      description: The other Environment's name.
                      maxLength: 240
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    namespace:
                      description: Its namespace, if that is another.
                      maxLength: 63
                      nullable: true
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    sameFile:
                      default: false
                      description: It has to be Ready on this very joomiz.yaml, whatever its vars are.
                      type: boolean
                  required:
                  - name
                  type: object
                maxItems: 25
                type: array
              interval:
                default: 60s
                description: How often reality is read, such as 30s, 5m or 1h30m. At least 1s.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at least 1s, such as 60s or 5m
                  rule: duration(self) >= duration('1s')
              joomizYaml:
                description: The text of joomiz.yaml.
                nullable: true
                type: string
              joomizYamlFrom:
                description: Where to find joomiz.yaml, instead of writing it here.
                nullable: true
                properties:
                  configMapKeyRef:
                    description: A key of a ConfigMap in the Environment's namespace. An edit of it causes a new plan at once.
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
                  path:
                    description: The folder within that source that has the joomiz.yaml.
                    maxLength: 1024
                    nullable: true
                    type: string
                  sourceRef:
                    description: A Flux source in the Environment's namespace.
                    nullable: true
                    properties:
                      kind:
                        description: GitRepository, OCIRepository or Bucket.
                        enum:
                        - GitRepository
                        - OCIRepository
                        - Bucket
                        type: string
                      name:
                        description: The source's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - kind
                    - name
                    type: object
                  url:
                    description: 'A folder with a joomiz.yaml, written as a module''s source is: git::https://github.com/acme/infra.git//shop?ref=main. An AllowedSource has to allow it.'
                    maxLength: 2048
                    minLength: 1
                    nullable: true
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set exactly one of configMapKeyRef, url and sourceRef
                  rule: '[has(self.configMapKeyRef), has(self.url), has(self.sourceRef)].exists_one(set, set)'
                - message: path is for url and sourceRef
                  rule: '!has(self.path) || !has(self.configMapKeyRef)'
              provisioners:
                description: The Provisioners to use where several could serve a type.
                items:
                  type: string
                maxItems: 100
                type: array
              serviceAccountName:
                default: default
                description: The service account of this namespace whose rights Kubernetes objects are read and written with.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              share:
                description: Lets Environments in other namespaces use outputs of this one. Those in its own namespace always may.
                nullable: true
                properties:
                  namespaceSelector:
                    description: The namespaces that may use them. {} admits every namespace.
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
                  outputs:
                    description: Globs of the names of the file's outputs that are shared, sensitive ones too.
                    items:
                      maxLength: 253
                      type: string
                    maxItems: 100
                    type: array
                required:
                - namespaceSelector
                - outputs
                type: object
              suspend:
                default: false
                description: Stop refreshing and applying. A running apply pauses after the calls that it has begun.
                type: boolean
              vars:
                description: What differs between Environments that share one file, which reads them as ${{ vars.NAME }}.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-validations:
            - message: set exactly one of joomizYaml and joomizYamlFrom
              rule: has(self.joomizYaml) != has(self.joomizYamlFrom)
          status:
            default:
              observedGeneration: -1
              phase: Pending
            description: 'What Joomiz last saw. It stays under 64 KiB: counts are exact, and lists and texts may be cut.'
            nullable: true
            properties:
              approval:
                description: What became of the annotation joomiz.io/approve.
                nullable: true
                properties:
                  approvers:
                    description: The users in the annotation joomiz.io/approved-by. There are none if the approval was unnamed.
                    items:
                      properties:
                        name:
                          description: The user's name, as the API server knows it.
                          type: string
                        verified:
                          description: Whether the chart's admission policy was in force, so that only this user can have added the name.
                          type: boolean
                      required:
                      - name
                      - verified
                      type: object
                    type: array
                  message:
                    description: Why, and what to do next.
                    type: string
                  override:
                    description: There if somebody has let the plan pass windows and freezes.
                    nullable: true
                    properties:
                      by:
                        description: The user, who had the verb override.
                        type: string
                      reason:
                        description: The reason that was given.
                        type: string
                    required:
                    - by
                    - reason
                    type: object
                  plan:
                    description: 'For a Preview''s id: the id of the real plan, once that is known to be the same.'
                    nullable: true
                    type: string
                  preview:
                    description: The id from a Preview, if that is what was approved.
                    nullable: true
                    type: string
                  result:
                    description: Accepted, Waiting or Rejected.
                    enum:
                    - Accepted
                    - Waiting
                    - Rejected
                    type: string
                  throughGit:
                    description: There if a GitOps controller has set the approval.
                    nullable: true
                    properties:
                      commit:
                        description: What that controller was applying, if its Kustomization or Application could be read.
                        nullable: true
                        type: string
                      controller:
                        description: The field manager of the annotation, such as kustomize-controller.
                        type: string
                    required:
                    - controller
                    type: object
                  value:
                    description: The annotation's value.
                    type: string
                required:
                - message
                - result
                - value
                type: object
              autoApproval:
                description: Why spec.approval or spec.deletionPolicy has not applied the plan unasked.
                nullable: true
                properties:
                  message:
                    description: The cause.
                    type: string
                  reason:
                    description: NeedsApproval or BackingOff.
                    enum:
                    - NeedsApproval
                    - BackingOff
                    type: string
                  retryTime:
                    description: When the backing off ends.
                    format: date-time
                    nullable: true
                    type: string
                required:
                - message
                - reason
                type: object
              checks:
                description: The file's checks, the failed ones first. A failed check is only a warning.
                items:
                  properties:
                    message:
                      description: Why it has failed.
                      nullable: true
                      type: string
                    name:
                      description: Its name in the file.
                      type: string
                    result:
                      description: Passed, Failed, or Unknown while its value is.
                      enum:
                      - Passed
                      - Failed
                      - Unknown
                      type: string
                  required:
                  - name
                  - result
                  type: object
                type: array
              conditions:
                description: 'Ready: the file is applied and nothing is absent. Reconciling: an apply runs, or the file waits for one. Stalled: a person has to fix something. Drifted: reality differs from the record.'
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
              drift:
                description: How reality differs from what Joomiz last applied.
                nullable: true
                properties:
                  acceptId:
                    description: The value for the annotation joomiz.io/approve that takes this drift into the record and changes nothing real.
                    nullable: true
                    type: string
                  acceptSeal:
                    description: Ties that id to the whole drift.
                    nullable: true
                    type: string
                  baseline:
                    description: The settings of observed resources in which their state is stale, since other resources have filled them in. What those account for is no drift.
                    items:
                      properties:
                        id:
                          description: The observed resource's id.
                          type: string
                        settings:
                          description: The names of its settings that others have filled in.
                          items:
                            type: string
                          type: array
                      required:
                      - id
                      - settings
                      type: object
                    type: array
                  count:
                    description: How many resources are changed or absent.
                    format: int64
                    type: integer
                  notCompared:
                    description: The settings that hold a reference, and so are not compared.
                    items:
                      properties:
                        id:
                          description: The resource's id in the file.
                          type: string
                        settings:
                          description: The paths of its settings that hold a reference.
                          items:
                            type: string
                          type: array
                      required:
                      - id
                      - settings
                      type: object
                    type: array
                  observed:
                    description: How many of those are only observed.
                    format: int64
                    nullable: true
                    type: integer
                  resources:
                    description: The resources that are changed, absent or unchecked.
                    items:
                      properties:
                        changedBy:
                          description: Who made the change, where the backend knows.
                          nullable: true
                          type: string
                        id:
                          description: The resource's id in the file.
                          type: string
                        reason:
                          description: Why it is unchecked.
                          nullable: true
                          type: string
                        settings:
                          description: The settings that differ.
                          items:
                            properties:
                              changedBy:
                                description: Who changed this setting, if several have changed the resource.
                                nullable: true
                                type: string
                              namedPath:
                                description: The same with the items of lists by name, such as env[HOST].value.
                                nullable: true
                                type: string
                              path:
                                description: The setting, such as parameters.work_mem.
                                type: string
                              real:
                                description: The real value. Left out if it is unset, text or sensitive.
                                nullable: true
                                type: string
                              recorded:
                                description: The recorded value. Left out if it is unset or hidden.
                                nullable: true
                                type: string
                              sensitive:
                                description: Whether both values are hidden as sensitive.
                                type: boolean
                              unset:
                                description: Which of the two is left out because it is unset.
                                enum:
                                - recorded
                                - real
                                - null
                                nullable: true
                                type: string
                            required:
                            - path
                            type: object
                          type: array
                        since:
                          description: When this state was first seen.
                          format: date-time
                          type: string
                        state:
                          description: changed, absent, or unchecked if it could not be read.
                          enum:
                          - changed
                          - absent
                          - unchecked
                          type: string
                        type:
                          description: Its type.
                          type: string
                      required:
                      - id
                      - since
                      - state
                      - type
                      type: object
                    type: array
                  truncated:
                    default: false
                    description: Whether a list here was cut.
                    type: boolean
                  unchecked:
                    description: How many resources could not be read.
                    format: int64
                    type: integer
                required:
                - count
                - unchecked
                type: object
              fileRevision:
                description: A digest of the parsed file without its vars, which sameFile in spec.dependsOn compares.
                nullable: true
                type: string
              history:
                description: The last ten applies, newest first.
                items:
                  properties:
                    endTime:
                      description: When the last step ended.
                      format: date-time
                      nullable: true
                      type: string
                    id:
                      description: The apply's id.
                      type: string
                    plan:
                      description: The id of the plan that it carried out.
                      type: string
                    result:
                      description: Running, Succeeded or Failed.
                      enum:
                      - Running
                      - Succeeded
                      - Failed
                      type: string
                    revision:
                      description: The revision of the file.
                      type: string
                    startTime:
                      description: When the approval was accepted.
                      format: date-time
                      type: string
                    stopped:
                      description: Why it was stopped before its end, if it was. Its result is then Failed, unless no step was left.
                      enum:
                      - Cancelled
                      - Withdrawn
                      - ModeLowered
                      - Denied
                      - Observing
                      - Retained
                      - Orphaned
                      - Restored
                      - null
                      nullable: true
                      type: string
                    summary:
                      description: The plan's changes in brief.
                      type: string
                    unasked:
                      description: Whether spec.approval or spec.deletionPolicy let it go ahead, and not the annotation.
                      type: boolean
                  required:
                  - id
                  - plan
                  - result
                  - revision
                  - startTime
                  - summary
                  type: object
                type: array
              lastApply:
                description: The newest apply.
                nullable: true
                properties:
                  ended:
                    default: 0
                    description: How many of them have ended.
                    format: int64
                    type: integer
                  id:
                    description: The apply's id.
                    type: string
                  plan:
                    description: The id of the plan that it carries out.
                    type: string
                  progress:
                    description: 'The steps, by id. If it has fewer entries than `steps`, it is cut: failed steps are kept first, then the others that have ended.'
                    items:
                      properties:
                        action:
                          description: What the step does to it.
                          enum:
                          - create
                          - update
                          - delete
                          - replace
                          - import
                          - move
                          - forget
                          - read
                          - unprotect
                          - accept
                          type: string
                        id:
                          description: The resource's id in the file.
                          type: string
                        message:
                          description: Why it has failed or was skipped, or how its success differs from the plan.
                          nullable: true
                          type: string
                        result:
                          description: Pending until the step has ended, and then Succeeded, Failed or Skipped.
                          enum:
                          - Pending
                          - Succeeded
                          - Failed
                          - Skipped
                          type: string
                        type:
                          description: Its type.
                          type: string
                      required:
                      - action
                      - id
                      - result
                      - type
                      type: object
                    type: array
                  result:
                    description: Running, Succeeded or Failed.
                    enum:
                    - Running
                    - Succeeded
                    - Failed
                    type: string
                  steps:
                    default: 0
                    description: How many steps it has.
                    format: int64
                    type: integer
                  stopped:
                    description: Why it was stopped before its end, if it was. Its result is then Failed, unless no step was left.
                    enum:
                    - Cancelled
                    - Withdrawn
                    - ModeLowered
                    - Denied
                    - Observing
                    - Retained
                    - Orphaned
                    - Restored
                    - null
                    nullable: true
                    type: string
                  text:
                    description: The report, with a line for each resource.
                    type: string
                required:
                - id
                - plan
                - result
                - text
                type: object
              lastHandledRefresh:
                description: The last value of the annotation joomiz.io/refresh that a refresh has answered.
                nullable: true
                type: string
              lastRefreshTime:
                description: When reality was last read. While nothing else changes, it is written only every ten minutes.
                format: date-time
                nullable: true
                type: string
              loggedDrift:
                description: Stands for the drift that the history has as open.
                nullable: true
                type: string
              observedGeneration:
                description: The generation that this status describes, or -1 before Joomiz has seen the object.
                format: int64
                type: integer
              operatorNamespace:
                description: Where the operator has its Lease, by which a client can tell whether it runs.
                nullable: true
                type: string
              outputChanges:
                description: The last changes to the outputs Secret, newest first.
                items:
                  properties:
                    revision:
                      description: The revision of the file.
                      type: string
                    summary:
                      description: The keys that were added (+), changed (~) and removed (-).
                      type: string
                    time:
                      description: When it took effect.
                      format: date-time
                      type: string
                  required:
                  - revision
                  - summary
                  - time
                  type: object
                type: array
              phase:
                description: The first that applies of Deleting, Suspended, Invalid, Applying, Failed, Drifted, ChangesPending, Incomplete and InSync. Pending before the first plan.
                enum:
                - Pending
                - Deleting
                - Suspended
                - Invalid
                - Applying
                - Failed
                - Drifted
                - ChangesPending
                - Incomplete
                - InSync
                type: string
              plan:
                description: The changes that take reality to the file.
                nullable: true
                properties:
                  changes:
                    description: The resources that would change.
                    items:
                      properties:
                        action:
                          description: What would happen to it.
                          enum:
                          - create
                          - update
                          - delete
                          - replace
                          - read
                          - import
                          - move
                          - forget
                          - unprotect
                          type: string
                        createsFirst:
                          description: Whether a replacement creates the new object before it deletes the old one.
                          type: boolean
                        id:
                          description: The resource's id in the file.
                          type: string
                        imports:
                          description: The id of the object that is imported first.
                          nullable: true
                          type: string
                        movedFrom:
                          description: The id from which it is moved first.
                          nullable: true
                          type: string
                        settings:
                          description: The settings that would change.
                          items:
                            properties:
                              after:
                                description: Its value after the apply, likewise.
                                nullable: true
                                type: string
                              before:
                                description: Its value as the plan's text has it. Left out if it is unset.
                                nullable: true
                                type: string
                              forcesReplacement:
                                description: Whether no update can make this change.
                                type: boolean
                              namedPath:
                                description: The same with the items of lists by name, such as env[HOST].value.
                                nullable: true
                                type: string
                              path:
                                description: The setting, such as parameters.work_mem.
                                type: string
                            required:
                            - path
                            type: object
                          type: array
                        type:
                          description: Its type.
                          type: string
                        unprotects:
                          description: Whether its prevent-destroy is lifted.
                          type: boolean
                      required:
                      - action
                      - id
                      - type
                      type: object
                    type: array
                  complete:
                    description: 'While this plan is incomplete: the last complete one, whose approval would wait for the reads to work again.'
                    nullable: true
                    properties:
                      id:
                        description: The plan's id.
                        type: string
                      seal:
                        description: Ties the id to the plan's whole content.
                        type: string
                    required:
                    - id
                    - seal
                    type: object
                  destructive:
                    description: Whether it deletes or replaces anything.
                    type: boolean
                  diff:
                    description: 'The short form: the summary and warnings first, and then only what changes. Left out if there is no room.'
                    nullable: true
                    type: string
                  errors:
                    description: Why the file is invalid.
                    items:
                      properties:
                        column:
                          description: The column, from 1.
                          format: int64
                          nullable: true
                          type: integer
                        file:
                          description: The file of a module, after its source and //. Left out for the Environment's own joomiz.yaml.
                          nullable: true
                          type: string
                        line:
                          description: The line within the file, from 1.
                          format: int64
                          nullable: true
                          type: integer
                        message:
                          description: The cause.
                          type: string
                      required:
                      - message
                      type: object
                    type: array
                  held:
                    description: The resources whose changes a hold keeps out of the plan.
                    items:
                      type: string
                    type: array
                  id:
                    description: The value for the annotation joomiz.io/approve. Only there when there is something to approve.
                    nullable: true
                    type: string
                  incomplete:
                    description: Whether something could not be read or planned.
                    type: boolean
                  omitted:
                    description: Those resources, by their root cause.
                    items:
                      properties:
                        cause:
                          description: What they all come down to.
                          type: string
                        ids:
                          description: The resources whose changes are left out for this cause.
                          items:
                            type: string
                          type: array
                        next:
                          description: What to do next.
                          type: string
                        state:
                          description: heldBack, held or deferred.
                          enum:
                          - heldBack
                          - held
                          - deferred
                          type: string
                      required:
                      - cause
                      - ids
                      - next
                      - state
                      type: object
                    type: array
                  omittedSummary:
                    description: 'How many resources are held back, held and deferred, such as: 1 held, 2 deferred.'
                    type: string
                  outputs:
                    description: The changes to the outputs Secret that have not taken effect.
                    properties:
                      added:
                        description: The outputs that are new.
                        items:
                          type: string
                        type: array
                      changed:
                        description: Those with another value.
                        items:
                          type: string
                        type: array
                      removed:
                        description: Those that are gone.
                        items:
                          type: string
                        type: array
                    type: object
                  revision:
                    description: A digest of the parsed file and its vars. Comments and layout don't move it.
                    nullable: true
                    type: string
                  rules:
                    description: The rules of ApplyPolicies that have matched, or that wait for unknown values.
                    items:
                      properties:
                        approvers:
                          description: How many approvers it asks for.
                          format: uint8
                          maximum: 255.0
                          minimum: 0.0
                          nullable: true
                          type: integer
                        message:
                          description: The rule's message, and why it has failed if it has.
                          type: string
                        policy:
                          description: The ApplyPolicy's name.
                          type: string
                        rule:
                          description: The rule's name.
                          type: string
                        then:
                          description: Deny, RequireApprovers or Warn.
                          enum:
                          - Deny
                          - RequireApprovers
                          - Warn
                          type: string
                        undecided:
                          description: Whether it depends on a value that is known only in the apply. If not, it has matched.
                          type: boolean
                      required:
                      - policy
                      - rule
                      - then
                      type: object
                    type: array
                  seal:
                    description: Ties the id to the plan's whole content, without giving any of it away.
                    nullable: true
                    type: string
                  secretDigest:
                    description: Lets the command line tell that nobody else has written that Secret.
                    nullable: true
                    type: string
                  secretName:
                    description: The Secret that holds the text in full and with real text shown, if anything is cut or hidden here.
                    nullable: true
                    type: string
                  summary:
                    description: 'The changes in brief: + create, ~ update, - delete, -/+ and +/- replace, <= read, and other actions by name.'
                    type: string
                  text:
                    description: The plan, for people. One that is too long comes in its short form.
                    type: string
                  truncated:
                    description: Whether the text or a list here was cut.
                    type: boolean
                required:
                - destructive
                - incomplete
                - text
                - truncated
                type: object
              policy:
                description: There if any ApplyPolicy selects the Environment.
                nullable: true
                properties:
                  barrier:
                    description: 'What keeps the plan from starting, or the apply from going on: Denied, AwaitingApprovers, Frozen or AwaitingWindow. waitingFor has it in words.'
                    enum:
                    - Denied
                    - AwaitingApprovers
                    - Frozen
                    - AwaitingWindow
                    - null
                    nullable: true
                    type: string
                  minIntervalSeconds:
                    description: The longest of their minInterval, in seconds.
                    format: int64
                    nullable: true
                    type: integer
                  names:
                    description: The first ten ApplyPolicies that select the Environment.
                    items:
                      type: string
                    type: array
                  until:
                    description: When the awaited window opens.
                    format: date-time
                    nullable: true
                    type: string
                required:
                - names
                type: object
              sources:
                description: What was fetched for the file and its modules. Those with a message come first, and there are up to 20.
                items:
                  properties:
                    message:
                      description: Why it can't be fetched just now.
                      nullable: true
                      type: string
                    revision:
                      description: The commit, the version or the digest that is in use.
                      nullable: true
                      type: string
                    source:
                      description: As an AllowedSource's globs see it.
                      type: string
                  required:
                  - source
                  type: object
                type: array
              states:
                description: The Terraform states that the file observes or imports. Those with a message come first.
                items:
                  properties:
                    changedSinceImport:
                      description: It has changed since it was imported, so Terraform still runs somewhere.
                      type: boolean
                    id:
                      description: The entry of observe, or the `to` of the import.
                      type: string
                    location:
                      description: Where the state lies.
                      type: string
                    message:
                      description: What a person should know of it.
                      nullable: true
                      type: string
                    objects:
                      default: 0
                      description: How many of its objects are observed, or have been imported.
                      format: int64
                      type: integer
                    serial:
                      description: Its serial, which grows with each change. Left out while it can't be read.
                      format: int64
                      nullable: true
                      type: integer
                  required:
                  - id
                  - location
                  type: object
                type: array
              unreadSince:
                description: There while no refresh has ended for three intervals, with the time of the last one. Drift and plan may be out of date.
                format: date-time
                nullable: true
                type: string
              uses:
                description: The Environments whose outputs this one uses.
                items:
                  properties:
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: The other Environment's namespace.
                      type: string
                    outputs:
                      description: The outputs that are used. Left out if that is all of them, or too many to list.
                      items:
                        type: string
                      type: array
                    state:
                      description: Reading; Waiting, if nothing has been read yet; NotShared; or Leaving, until a file that no longer names it is applied.
                      enum:
                      - Reading
                      - Waiting
                      - NotShared
                      - Leaving
                      type: string
                  required:
                  - name
                  - namespace
                  - state
                  type: object
                type: array
              waitingFor:
                description: 'Why the plan can''t start, even with an approval: an ApplyPolicy, spec.dependsOn, or the consumers of one that is deleted.'
                nullable: true
                type: string
            required:
            - observedGeneration
            - phase
            type: object
        required:
        - spec
        title: Environment
        type: object
        x-kubernetes-validations:
        - message: the name may have up to 240 characters, since Secrets are named after it
          rule: size(self.metadata.name) <= 240
    selectableFields:
    - jsonPath: .status.phase
    served: true
    storage: true
    subresources:
      status: {}
