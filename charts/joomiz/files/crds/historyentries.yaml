---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: historyentries.joomiz.io
spec:
  group: joomiz.io
  names:
    kind: HistoryEntry
    plural: historyentries
    singular: historyentry
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.environment
      name: Environment
      type: string
    - jsonPath: .metadata.labels.joomiz\.io/subject
      name: Subject
      type: string
    - jsonPath: .spec.apply.summary
      name: Changes
      type: string
    - jsonPath: .spec.apply.result
      name: Result
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An apply of an Environment, or drift in it. It outlives the Environment, and holds no secret and no real text. joomiz history lists these.
        properties:
          spec:
            description: One apply, or the drift that one refresh has found.
            properties:
              apply:
                description: The apply, if this tells of one.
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
                  commit:
                    description: The commit that the file was fetched at, or that a GitOps controller had applied.
                    nullable: true
                    type: string
                  endTime:
                    description: When the last step ended.
                    format: date-time
                    nullable: true
                    type: string
                  id:
                    description: The apply's id.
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
                    description: The id of the plan that it carried out.
                    type: string
                  planText:
                    description: The plan in its short form, as the status had it.
                    type: string
                  preview:
                    description: The id from a Preview, if that is what was approved.
                    nullable: true
                    type: string
                  report:
                    description: The report, once it has ended.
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
              drift:
                description: The resources, if this tells of drift.
                items:
                  properties:
                    afterApply:
                      description: The last apply before it was seen.
                      nullable: true
                      type: string
                    changedBy:
                      description: Who made the change, where the backend knows.
                      nullable: true
                      type: string
                    end:
                      description: Left out while it lasts.
                      nullable: true
                      properties:
                        apply:
                          description: The apply that has ended it, if one has.
                          nullable: true
                          type: string
                        how:
                          description: Reverted by an apply, Accepted into the record, Absorbed into the file, Undone outside Joomiz, Removed from the Environment, or Superseded by other drift in the resource.
                          enum:
                          - Reverted
                          - Accepted
                          - Absorbed
                          - Undone
                          - Removed
                          - Superseded
                          type: string
                        time:
                          description: When it was seen to have ended.
                          format: date-time
                          type: string
                      required:
                      - how
                      - time
                      type: object
                    id:
                      description: The resource's id in the file.
                      type: string
                    reason:
                      description: Why it is unchecked.
                      nullable: true
                      type: string
                    recordSeal:
                      description: Lets the operator tell later whether the record has changed.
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
              environment:
                description: The Environment's name.
                type: string
              graph:
                description: 'With an apply: the Environment''s resources, as many as fit. Only the operator can expand a fetched module.'
                items:
                  properties:
                    id:
                      description: The resource's id.
                      type: string
                    type:
                      description: Its type.
                      type: string
                    uses:
                      description: The places in this list of those that it depends on.
                      items:
                        format: uint16
                        maximum: 65535.0
                        minimum: 0.0
                        type: integer
                      type: array
                  required:
                  - id
                  - type
                  type: object
                type: array
            required:
            - environment
            type: object
        required:
        - spec
        title: HistoryEntry
        type: object
    served: true
    storage: true
