---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: auditlogs.examples.shardplane.io
spec:
  group: examples.shardplane.io
  names:
    kind: AuditLog
    listKind: AuditLogList
    plural: auditlogs
    singular: auditlog
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.conditions[?(@.type=="Progressing")].message
      name: Progress
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: AuditLog stores the audit events of a kube-apiserver.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            default:
              partition: 0
              replicas: 1
              workload: StatefulSet
            description: Spec is what the user wants.
            properties:
              gateway:
                description: Gateway asks for an HTTPRoute on this Gateway of the
                  same namespace.
                type: string
              image:
                description: Image defaults to the operator's.
                type: string
              ingressHost:
                description: IngressHost asks for an Ingress of the default class
                  for this host.
                type: string
              partition:
                default: 0
                description: Partition keeps the replicas with a lower ordinal as
                  they are.
                format: int32
                minimum: 0
                type: integer
              replicas:
                default: 1
                description: Replicas after the first follow it and serve queries.
                format: int32
                maximum: 9
                minimum: 1
                type: integer
              size:
                anyOf:
                - type: integer
                - type: string
                default: 1Gi
                description: Size is that of each volume.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
              storageClassName:
                description: StorageClassName defaults to the cluster's default.
                type: string
              workload:
                default: StatefulSet
                description: Workload may change from Deployment to StatefulSet, which
                  copies the events.
                enum:
                - Deployment
                - StatefulSet
                type: string
                x-kubernetes-validations:
                - message: cannot go back to Deployment, whose claim lacks the newer
                    events
                  rule: self == oldSelf || self == 'StatefulSet'
            type: object
            x-kubernetes-validations:
            - message: 'replicas and partition need workload: StatefulSet'
              rule: self.workload == 'StatefulSet' || self.replicas == 1 && self.partition
                == 0
          status:
            description: Status is what the operator sees.
            properties:
              conditions:
                description: Conditions are Available and Progressing.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
        type: object
        x-kubernetes-validations:
        - message: the name must start with a letter, have no dots, and have at most
            40 characters
          rule: self.metadata.name.matches('^[a-z][-a-z0-9]{0,39}$')
    served: true
    storage: true
    subresources:
      status: {}
