---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: allowedsources.joomiz.io
spec:
  group: joomiz.io
  names:
    categories:
    - joomiz
    kind: AllowedSource
    plural: allowedsources
    singular: allowedsource
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Lets the Environments of chosen namespaces take modules, files and Terraform states from chosen sources. Nothing else is fetched.
        properties:
          spec:
            description: Which sources the Environments of which namespaces may use.
            properties:
              interval:
                default: 300s
                description: How often a source is asked for new content.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at least 1s, such as 60s or 5m
                  rule: duration(self) >= duration('1s')
              namespaceSelector:
                description: The namespaces that may use the sources. {} admits every namespace.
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
              provisioners:
                description: The Provisioners that modules from these sources may use, though their namespace may not.
                items:
                  type: string
                maxItems: 100
                type: array
              secretRef:
                description: A Secret in the operator's namespace, with token, with username and password, or with the login for a store of states, and perhaps with ca.crt. All urls must then name one host.
                nullable: true
                properties:
                  name:
                    description: The Secret's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - name
                type: object
              urls:
                description: Globs over a source as Joomiz spells it, such as registry.opentofu.org/terraform-aws-modules/*/aws or git::https://github.com/acme/*. A * stops at a slash, and ** doesn't. One that names no //directory or no ?ref= allows all.
                items:
                  maxLength: 1024
                  type: string
                maxItems: 100
                minItems: 1
                type: array
            required:
            - namespaceSelector
            - urls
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
        title: AllowedSource
        type: object
    served: true
    storage: true
    subresources:
      status: {}
