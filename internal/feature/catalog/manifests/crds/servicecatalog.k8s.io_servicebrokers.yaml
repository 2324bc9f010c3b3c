---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: unapproved, the API of the retired Service Catalog
    controller-gen.kubebuilder.io/version: v0.23.0
  name: servicebrokers.servicecatalog.k8s.io
spec:
  group: servicecatalog.k8s.io
  names:
    kind: ServiceBroker
    listKind: ServiceBrokerList
    plural: servicebrokers
    singular: servicebroker
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.url
      name: URL
      type: string
    - jsonPath: .status.lastConditionState
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: ServiceBroker registers a broker for one project.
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
            description: ServiceBrokerSpec says how to reach a namespaced broker.
            properties:
              authInfo:
                description: AuthInfo says how to authenticate to a namespaced broker.
                properties:
                  basic:
                    description: Basic names a Secret with the keys username and password.
                    properties:
                      secretRef:
                        description: LocalObjectReference names an object in the same
                          namespace, or a cluster-wide one.
                        properties:
                          name:
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - name
                        type: object
                    required:
                    - secretRef
                    type: object
                  bearer:
                    description: Bearer names a Secret with the key token.
                    properties:
                      secretRef:
                        description: LocalObjectReference names an object in the same
                          namespace, or a cluster-wide one.
                        properties:
                          name:
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - name
                        type: object
                    required:
                    - secretRef
                    type: object
                type: object
                x-kubernetes-validations:
                - message: exactly one of the fields in [basic bearer] must be set
                  rule: (has(self.basic)?1:0)+(has(self.bearer)?1:0) == 1
              caBundle:
                description: CABundle holds the PEM certificates that the broker's
                  certificate is checked against.
                format: byte
                type: string
              catalogRestrictions:
                description: CatalogRestrictions limit what is offered of the catalog.
                properties:
                  serviceClass:
                    description: ServiceClass rules can test name, spec.externalName
                      and spec.externalID.
                    items:
                      type: string
                    type: array
                  servicePlan:
                    description: ServicePlan rules can also test spec.free, and spec.clusterServiceClass.name
                      or spec.serviceClass.name.
                    items:
                      type: string
                    type: array
                type: object
              insecureSkipTLSVerify:
                description: InsecureSkipTLSVerify accepts any certificate from the
                  broker.
                type: boolean
              relistBehavior:
                default: Duration
                description: RelistBehavior is Duration to fetch the catalog periodically,
                  or Manual.
                enum:
                - Duration
                - Manual
                type: string
              relistDuration:
                description: RelistDuration is the time between two fetches of the
                  catalog. The default is 15m.
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at least 1s, such as 15m
                  rule: duration(self) >= duration('1s')
              relistRequests:
                description: RelistRequests is raised to have the catalog fetched
                  now.
                format: int64
                minimum: 0
                type: integer
              url:
                description: URL is the broker's address, without /v2.
                maxLength: 2048
                type: string
                x-kubernetes-validations:
                - message: must be an http or https URL without a query or credentials
                    (use authInfo for those)
                  rule: self.matches('^https?://[^/@?# ]+(/[^?# ]*)?$')
            required:
            - url
            type: object
            x-kubernetes-validations:
            - message: caBundle cannot be used with insecureSkipTLSVerify
              rule: '!(has(self.caBundle) && has(self.insecureSkipTLSVerify) && self.insecureSkipTLSVerify)'
          status:
            description: BrokerStatus is the state of a broker of either kind.
            properties:
              classes:
                description: Classes is the number of classes on offer.
                type: integer
              conditions:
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
              lastCatalogRetrievalTime:
                description: LastCatalogRetrievalTime is when the catalog was last
                  fetched.
                format: date-time
                type: string
              lastConditionState:
                description: LastConditionState sums up the conditions in one word.
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation that the conditions
                  are about.
                format: int64
                type: integer
              operationStartTime:
                description: OperationStartTime is when the current operation began.
                format: date-time
                type: string
              osbVersion:
                description: OSBVersion is the version of the Open Service Broker
                  API in use.
                type: string
              plans:
                description: Plans is the number of plans on offer.
                type: integer
              problems:
                description: Problems lists what is wrong with single entries of the
                  catalog.
                items:
                  type: string
                type: array
              reconciledGeneration:
                description: ReconciledGeneration is the last generation that was
                  carried out.
                format: int64
                type: integer
              retry:
                description: Retry is the back-off after failures.
                properties:
                  failures:
                    description: Failures counts the failures since the last success
                      or change of the spec.
                    type: integer
                  notBefore:
                    format: date-time
                    type: string
                  operation:
                    description: Operation is the one that waits.
                    type: string
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
