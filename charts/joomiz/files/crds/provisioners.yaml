---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: provisioners.joomiz.io
spec:
  group: joomiz.io
  names:
    categories:
    - joomiz
    kind: Provisioner
    plural: provisioners
    singular: provisioner
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.category
      name: Category
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Offers the types of one backend to the Environments of chosen namespaces. Its Secrets are in the operator's namespace, and a change to one takes effect at once.
        properties:
          spec:
            description: Which backend serves a category of types, for which namespaces, with which credentials.
            properties:
              allowImport:
                default: false
                description: Let Environments import existing objects. An import takes over whatever the credentials reach.
                type: boolean
              catalog:
                additionalProperties:
                  description: A small type over one of the backend's own. Teams see, plan and read drift in its words.
                  properties:
                    base:
                      description: The backend's type that it stands for.
                      type: string
                    fixed:
                      description: Settings of the base that are always the same. Their drift is shown under the base's names.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    holdsData:
                      description: Whether deleting one loses data. By default, as for the base.
                      nullable: true
                      type: boolean
                    initial:
                      description: Settings of the base that are set at the create alone. They may use ${{ resource.uniqueName }} and ${{ generated.password }}.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    outputs:
                      additionalProperties:
                        type: string
                      description: Each output, with the path of the base's output or setting that it passes on.
                      type: object
                    settings:
                      additionalProperties:
                        properties:
                          default:
                            description: The value where a file leaves it out. Without one, the setting is required.
                            x-kubernetes-preserve-unknown-fields: true
                          format:
                            description: 'The base''s text, with {} for the value: "{}Gi".'
                            nullable: true
                            type: string
                          maximum:
                            description: The greatest number allowed.
                            format: double
                            nullable: true
                            type: number
                          minimum:
                            description: The least number allowed.
                            format: double
                            nullable: true
                            type: number
                          to:
                            description: The path of the base's setting that it sets.
                            type: string
                          type:
                            description: integer, number, string or boolean.
                            enum:
                            - integer
                            - number
                            - string
                            - boolean
                            type: string
                          values:
                            additionalProperties:
                              x-kubernetes-preserve-unknown-fields: true
                            description: The only values allowed, each with the base's value for it.
                            nullable: true
                            type: object
                        required:
                        - to
                        - type
                        type: object
                      description: What a file may set.
                      type: object
                  required:
                  - base
                  type: object
                description: Small types of your own, by name. They are offered whatever types says.
                type: object
              category:
                description: 'The first part of its types'' names: with managed-resource, a file writes managed-resource/postgres.'
                maxLength: 63
                pattern: ^[-_a-zA-Z0-9]+$
                type: string
              dataTypes:
                description: Globs of the data sources that are offered. None by default, since they are read without an approval.
                items:
                  type: string
                type: array
              http:
                description: A provisioner in any language, spoken to as JSON over HTTP.
                nullable: true
                properties:
                  caSecretRef:
                    description: PEM certificates to verify the server with, in place of the system's.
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
                  tokenSecretRef:
                    description: A bearer token, sent with every request.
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
                  url:
                    description: The URL under which /v1/types, /v1/read and /v1/apply are served.
                    maxLength: 2048
                    pattern: ^https?://
                    type: string
                required:
                - url
                type: object
              kubernetes:
                description: 'The type object: any Kubernetes object, with the rights of the Environment''s service account.'
                nullable: true
                properties:
                  manualManagers:
                    description: |-
                      Globs of the field managers that are people: what they add to an object is drift. Unset, these are
                      kubectl's and those of the common dashboards. An empty list turns it off.
                    items:
                      type: string
                    nullable: true
                    type: array
                type: object
              limits:
                default:
                  applyTimeout: 3600s
                  concurrency: 10
                  readTimeout: 30s
                  requestsPerSecond: 50
                description: One budget for all Environments. They take turns, and approved work goes first.
                properties:
                  applyTimeout:
                    default: 3600s
                    description: After this long, a create, update or delete has failed.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 100ms
                      rule: duration(self) >= duration('100ms')
                  concurrency:
                    default: 10
                    description: How many requests may run at once.
                    format: int32
                    maximum: 10000.0
                    minimum: 1.0
                    type: integer
                  readTimeout:
                    default: 30s
                    description: After this long without an answer, a read's resources are unchecked.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 100ms
                      rule: duration(self) >= duration('100ms')
                  requestsPerSecond:
                    default: 50
                    description: How many requests may start in a second.
                    format: int32
                    maximum: 1000000.0
                    minimum: 1.0
                    type: integer
                type: object
              namespaceSelector:
                description: The namespaces whose Environments may use it. {} admits every namespace.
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
              postgres:
                description: Databases with an owner role each, on an existing PostgreSQL server.
                nullable: true
                properties:
                  caSecretRef:
                    description: PEM certificates to verify the server with, in place of the URL's sslrootcert.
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
                  urlSecretRef:
                    description: The postgresql:// URL of an administrator, who needs CREATEDB and CREATEROLE.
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
                - urlSecretRef
                type: object
              statelessTypes:
                description: Globs of types that hold no data, where the backend can't tell.
                items:
                  type: string
                type: array
              terraform:
                description: Any Terraform or OpenTofu provider. Its raw types give every admitted namespace the whole reach of its credentials.
                nullable: true
                properties:
                  config:
                    description: The provider's configuration. It may use ${{ secrets.NAME.KEY }} and ${{ identity.token }}.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  configurable:
                    description: 'Globs of the settings in config that a file may set, such as region or kubernetes.host. Never list an endpoint beside credentials of your own: a file could send them anywhere.'
                    items:
                      type: string
                    type: array
                  env:
                    additionalProperties:
                      type: string
                    description: Its environment variables, which may use the same. It gets none of the operator's.
                    type: object
                  identity:
                    description: Where ${{ identity.token }} comes from.
                    nullable: true
                    properties:
                      audience:
                        description: Whom the token is for, such as sts.amazonaws.com.
                        minLength: 1
                        type: string
                      serviceAccountName:
                        description: A service account in the operator's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - audience
                    - serviceAccountName
                    type: object
                  maxAge:
                    description: How long one of its processes serves before a new one takes over. Unset, 24h.
                    maxLength: 32
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1s
                      rule: duration(self) >= duration('1s')
                  paths:
                    default: {}
                    description: What it may reach on disk besides its scratch folder.
                    properties:
                      read:
                        description: Files and folders that it may read.
                        items:
                          pattern: ^/
                          type: string
                        type: array
                      write:
                        description: Files and folders that it may read and write.
                        items:
                          pattern: ^/
                          type: string
                        type: array
                    type: object
                  sha256:
                    description: |-
                      Checksums, one of which must match: the SHA-256 of the package or of an unpacked program, or a lock
                      file's zh: or h1: hash.
                    items:
                      pattern: ^((zh:)?[0-9a-fA-F]{64}|h1:[A-Za-z0-9+/]{43}=)$
                      type: string
                    type: array
                  source:
                    description: namespace/name or host/namespace/name.
                    type: string
                  tokenSecretRef:
                    description: A bearer token for the registry or the mirror that it is downloaded from.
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
                  version:
                    description: The exact version.
                    type: string
                required:
                - source
                - version
                type: object
              types:
                default:
                - '*'
                description: Globs of the backend's own types that are offered.
                items:
                  type: string
                type: array
            required:
            - category
            - namespaceSelector
            type: object
            x-kubernetes-validations:
            - message: 'set exactly one backend: postgres, http, terraform or kubernetes'
              rule: '[has(self.postgres), has(self.http), has(self.terraform), has(self.kubernetes)].exists_one(set, set)'
          status:
            default:
              observedGeneration: -1
            description: Whether the backend answers.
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
        title: Provisioner
        type: object
    served: true
    storage: true
    subresources:
      status: {}
