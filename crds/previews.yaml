---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: previews.joomiz.io
spec:
  group: joomiz.io
  names:
    categories:
    - joomiz
    kind: Preview
    plural: previews
    singular: preview
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.environment
      name: Environment
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.plan.summary
      name: Changes
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Asks for the plan of a candidate file against an Environment's record. It changes nothing, and is deleted after an hour.
        properties:
          spec:
            description: A question about an Environment, which changes nothing.
            properties:
              absorb:
                description: 'For joomiz absorb: put the real values of drifted settings into a Secret.'
                nullable: true
                type: object
              describe:
                description: 'For joomiz types: list the types on offer.'
                nullable: true
                properties:
                  matching:
                    default: ''
                    description: Only the type of this name, or else those whose name has this text in it.
                    type: string
                type: object
              draft:
                description: 'For joomiz import: put the settings of an existing object into a Secret.'
                nullable: true
                properties:
                  id:
                    description: The id that an entry under imports would have.
                    maxLength: 4096
                    minLength: 1
                    type: string
                  type:
                    description: category/type.
                    type: string
                required:
                - id
                - type
                type: object
              environment:
                description: An Environment of this namespace. If there is none yet, its record is empty.
                maxLength: 240
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              executables:
                description: The paths of those files that are executable.
                items:
                  type: string
                type: array
              files:
                additionalProperties:
                  type: string
                description: In place of the Environment's folder, which has local modules and what file() and its kin read. The keys are paths, and the contents base64.
                nullable: true
                type: object
              joomizYaml:
                description: The candidate. Data entries and Secret references that the Environment doesn't already have stay unknown.
                nullable: true
                type: string
              labels:
                additionalProperties:
                  type: string
                description: The labels that the Environment will have, for ApplyPolicies to select it by.
                type: object
              path:
                description: The directory within files that the candidate lies in, if it calls modules above it.
                maxLength: 1024
                nullable: true
                type: string
              provisioners:
                description: In place of the Environment's provisioners.
                items:
                  type: string
                maxItems: 100
                nullable: true
                type: array
              serviceAccountName:
                description: The service account that an Environment which doesn't exist yet will have. One that exists keeps its own.
                maxLength: 253
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              showReal:
                default: false
                description: Also put the plan with its real text into a Secret.
                type: boolean
              varOverrides:
                description: Single vars, in place of those of the same names.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              vars:
                description: In place of the Environment's vars.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - environment
            type: object
            x-kubernetes-validations:
            - message: set exactly one of joomizYaml, absorb, draft and describe
              rule: '[has(self.joomizYaml), has(self.absorb), has(self.draft), has(self.describe)].exists_one(set, set)'
          status:
            default:
              observedGeneration: -1
              phase: Pending
            description: The answer.
            nullable: true
            properties:
              approval:
                description: How to approve that plan before the candidate is the Environment's file. Only a complete plan with changes has it.
                nullable: true
                properties:
                  expires:
                    description: From then on the id is rejected.
                    format: date-time
                    type: string
                  id:
                    description: A value for the annotation joomiz.io/approve. The real plan is then applied, once, if it is the previewed one.
                    type: string
                required:
                - expires
                - id
                type: object
              checks:
                description: The candidate's checks.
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
              drift:
                description: How reality differs from the Environment's record.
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
              message:
                description: Why it has failed, or what is missing from the answer.
                nullable: true
                type: string
              observedGeneration:
                description: The generation that this status answers, or -1 before Joomiz has seen the object.
                format: int64
                type: integer
              phase:
                description: Pending, Succeeded, or Failed if there is no plan or no answer.
                enum:
                - Pending
                - Succeeded
                - Failed
                type: string
              plan:
                description: The changes that would take reality to the candidate. It has no id.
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
              secretDigest:
                description: Lets the command line tell that nobody else has written that Secret.
                nullable: true
                type: string
              secretName:
                description: The Secret with the part of the answer that is too large for this status, or has real text.
                nullable: true
                type: string
              types:
                description: The types on offer.
                items:
                  properties:
                    isDataSource:
                      description: Whether it is for an entry under data.
                      type: boolean
                    name:
                      description: category/type.
                      type: string
                    provisioner:
                      description: The Provisioner that offers it.
                      type: string
                    settings:
                      description: What a file can set. Left out if many types are listed.
                      items:
                        properties:
                          path:
                            description: Such as rule[0].port.
                            type: string
                          required:
                            description: Whether the map that it is in must have it.
                            type: boolean
                          takes:
                            description: What it takes, in words.
                            type: string
                        required:
                        - path
                        - required
                        - takes
                        type: object
                      nullable: true
                      type: array
                  required:
                  - isDataSource
                  - name
                  - provisioner
                  type: object
                type: array
            required:
            - observedGeneration
            - phase
            type: object
        required:
        - spec
        title: Preview
        type: object
        x-kubernetes-validations:
        - message: the name may have up to 240 characters, since Secrets are named after it
          rule: size(self.metadata.name) <= 240
    served: true
    storage: true
    subresources:
      status: {}
