---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: unapproved, the API of the retired Service Catalog
    controller-gen.kubebuilder.io/version: v0.23.0
  name: serviceinstances.servicecatalog.k8s.io
spec:
  group: servicecatalog.k8s.io
  names:
    categories:
    - all
    - svcat
    kind: ServiceInstance
    listKind: ServiceInstanceList
    plural: serviceinstances
    singular: serviceinstance
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.userSpecifiedClassName
      name: Class
      type: string
    - jsonPath: .status.userSpecifiedPlanName
      name: Plan
      type: string
    - jsonPath: .status.lastConditionState
      name: Status
      type: string
    - jsonPath: .status.availableUpgrade.version
      name: Upgrade
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: ServiceInstance is a service ordered from a broker.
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
            description: ServiceInstanceSpec says what is ordered.
            properties:
              clusterServiceClassExternalID:
                type: string
              clusterServiceClassExternalName:
                type: string
              clusterServiceClassName:
                type: string
              clusterServiceClassRef:
                description: ClusterServiceClassRef is set by the platform.
                properties:
                  name:
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              clusterServicePlanExternalID:
                type: string
              clusterServicePlanExternalName:
                type: string
              clusterServicePlanName:
                type: string
              clusterServicePlanRef:
                description: ClusterServicePlanRef is set by the platform.
                properties:
                  name:
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              externalID:
                description: ExternalID is the id that the broker knows this object
                  by. The default is a random UUID.
                maxLength: 255
                type: string
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
              parameters:
                description: Parameters go to the broker. Everyone who can read this
                  object can read them.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              parametersFrom:
                description: ParametersFrom adds parameters from Secrets. No parameter
                  may be given twice.
                items:
                  description: ParametersFromSource is a source of parameters.
                  properties:
                    secretKeyRef:
                      description: SecretKeyRef names a key of a Secret that holds
                        a JSON object.
                      properties:
                        key:
                          minLength: 1
                          type: string
                        name:
                          minLength: 1
                          type: string
                      required:
                      - key
                      - name
                      type: object
                  required:
                  - secretKeyRef
                  type: object
                maxItems: 32
                type: array
              serviceClassExternalID:
                type: string
              serviceClassExternalName:
                type: string
              serviceClassName:
                type: string
              serviceClassRef:
                description: ServiceClassRef is set by the platform.
                properties:
                  name:
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              servicePlanExternalID:
                type: string
              servicePlanExternalName:
                type: string
              servicePlanName:
                type: string
              servicePlanRef:
                description: ServicePlanRef is set by the platform.
                properties:
                  name:
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              updateRequests:
                description: UpdateRequests is raised to send an update, or to try
                  a failed operation again now.
                format: int64
                minimum: 0
                type: integer
              upgradeRequests:
                description: UpgradeRequests is raised to apply status.availableUpgrade.
                format: int64
                minimum: 0
                type: integer
              userInfo:
                description: UserInfo is who last changed the spec. The platform sets
                  it, and tells the broker.
                properties:
                  extra:
                    additionalProperties:
                      items:
                        type: string
                      type: array
                    type: object
                  groups:
                    items:
                      type: string
                    type: array
                  uid:
                    type: string
                  username:
                    type: string
                type: object
            type: object
          status:
            description: ServiceInstanceStatus is the state of an instance.
            properties:
              asyncOpInProgress:
                description: AsyncOpInProgress is true while the broker works on the
                  operation in the background.
                type: boolean
              availableUpgrade:
                description: AvailableUpgrade is the plan's version, if the instance
                  has another.
                properties:
                  description:
                    type: string
                  version:
                    type: string
                type: object
              awaitingResult:
                description: AwaitingResult is true when that work has succeeded and
                  its result is yet to be fetched.
                type: boolean
              brokerName:
                description: BrokerName is the broker that holds the instance.
                type: string
              classExternalID:
                description: ClassExternalID is kept here so that deprovisioning does
                  not need the class.
                type: string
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
              currentOperation:
                description: CurrentOperation is written before the broker is called,
                  and cleared when the result is known.
                type: string
              dashboardURL:
                description: DashboardURL is the broker's web page for the instance.
                type: string
              defaultProvisionParameters:
                description: DefaultProvisionParameters are the defaults of the class
                  and plan at the time of provisioning.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              deprovisionStatus:
                description: CleanupStatus says whether the broker must be called
                  before the object can go.
                type: string
              externalMetadata:
                description: ExternalMetadata holds the labels and attributes that
                  the broker gives the instance.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              externalProperties:
                description: ExternalProperties are the last that the broker confirmed.
                properties:
                  clusterServicePlanExternalID:
                    type: string
                  clusterServicePlanExternalName:
                    type: string
                  maintenanceVersion:
                    description: MaintenanceVersion is the version of the software
                      behind an instance.
                    type: string
                  parameterChecksum:
                    type: string
                  parameters:
                    description: Parameters show "<redacted>" for the values that
                      came from Secrets.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  rotateRequests:
                    description: RotateRequests is the binding's spec.rotateRequests
                      at the time.
                    format: int64
                    type: integer
                  secretChecksums:
                    additionalProperties:
                      type: string
                    description: SecretChecksums tell which of the values from Secrets
                      an update changes.
                    type: object
                  servicePlanExternalID:
                    type: string
                  servicePlanExternalName:
                    type: string
                  upgradeRequests:
                    description: UpgradeRequests is the instance's spec.upgradeRequests
                      at the time.
                    format: int64
                    type: integer
                  userInfo:
                    description: UserInfo identifies a user.
                    properties:
                      extra:
                        additionalProperties:
                          items:
                            type: string
                          type: array
                        type: object
                      groups:
                        items:
                          type: string
                        type: array
                      uid:
                        type: string
                      username:
                        type: string
                    type: object
                type: object
              history:
                description: History lists the last ten operations, oldest first.
                items:
                  description: An OperationRecord tells how an operation ended.
                  properties:
                    attempts:
                      description: Attempts is the number of like failures in a row
                        that this record stands for.
                      type: integer
                    endTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    operation:
                      description: An Operation is something that a broker is asked
                        to do.
                      type: string
                    reason:
                      type: string
                    result:
                      description: Result is Succeeded or Failed.
                      type: string
                    startTime:
                      format: date-time
                      type: string
                  type: object
                type: array
              inProgressProperties:
                description: InProgressProperties were sent to the broker, which has
                  not confirmed them.
                properties:
                  clusterServicePlanExternalID:
                    type: string
                  clusterServicePlanExternalName:
                    type: string
                  maintenanceVersion:
                    description: MaintenanceVersion is the version of the software
                      behind an instance.
                    type: string
                  parameterChecksum:
                    type: string
                  parameters:
                    description: Parameters show "<redacted>" for the values that
                      came from Secrets.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  rotateRequests:
                    description: RotateRequests is the binding's spec.rotateRequests
                      at the time.
                    format: int64
                    type: integer
                  secretChecksums:
                    additionalProperties:
                      type: string
                    description: SecretChecksums tell which of the values from Secrets
                      an update changes.
                    type: object
                  servicePlanExternalID:
                    type: string
                  servicePlanExternalName:
                    type: string
                  upgradeRequests:
                    description: UpgradeRequests is the instance's spec.upgradeRequests
                      at the time.
                    format: int64
                    type: integer
                  userInfo:
                    description: UserInfo identifies a user.
                    properties:
                      extra:
                        additionalProperties:
                          items:
                            type: string
                          type: array
                        type: object
                      groups:
                        items:
                          type: string
                        type: array
                      uid:
                        type: string
                      username:
                        type: string
                    type: object
                type: object
              lastConditionState:
                description: LastConditionState sums up the conditions in one word.
                type: string
              lastOperation:
                description: LastOperation is the broker's token for that work.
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
              orphanMitigationInProgress:
                description: OrphanMitigationInProgress is true while the remains
                  of a failed request are being deleted.
                type: boolean
              provisionStatus:
                description: ProvisionStatus says whether the broker has delivered
                  an instance.
                type: string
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
              specChecksum:
                description: SpecChecksum tells a change of the spec from a deletion,
                  which also raises the generation.
                type: string
              unusable:
                description: Unusable is true if the broker said that a failed operation
                  left the instance unusable.
                type: boolean
              userSpecifiedClassName:
                type: string
              userSpecifiedPlanName:
                type: string
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .status.brokerName
    served: true
    storage: true
    subresources:
      status: {}
