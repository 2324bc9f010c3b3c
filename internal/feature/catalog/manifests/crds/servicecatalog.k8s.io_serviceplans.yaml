---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: unapproved, the API of the retired Service Catalog
    controller-gen.kubebuilder.io/version: v0.23.0
  name: serviceplans.servicecatalog.k8s.io
spec:
  group: servicecatalog.k8s.io
  names:
    kind: ServicePlan
    listKind: ServicePlanList
    plural: serviceplans
    singular: serviceplan
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.externalName
      name: External-Name
      type: string
    - jsonPath: .spec.serviceBrokerName
      name: Broker
      type: string
    - jsonPath: .spec.serviceClassRef.name
      name: Class
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: ServicePlan is a variant of a ServiceClass.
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
            description: ServicePlanSpec describes a namespaced plan.
            properties:
              bindable:
                description: Bindable, if set, overrides the class's.
                type: boolean
              bindingRotatable:
                description: BindingRotatable says whether the broker makes a successor
                  of a binding.
                type: boolean
              defaultProvisionParameters:
                description: |-
                  DefaultProvisionParameters are set by an administrator, and outlast relisting. An instance's
                  parameters win over its plan's defaults, and those over its class's.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              description:
                type: string
              externalID:
                description: ExternalID is the broker's id for this entry.
                type: string
              externalMetadata:
                description: ExternalMetadata is what the broker gives for display.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              externalName:
                description: ExternalName is the name that users order by. The broker
                  may change it.
                type: string
              free:
                type: boolean
              instanceCreateParameterSchema:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              instanceUpdateParameterSchema:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              maintenanceInfo:
                description: MaintenanceInfo is the version that new instances get.
                properties:
                  description:
                    type: string
                  version:
                    type: string
                type: object
              maximumPollingDuration:
                description: MaximumPollingDuration is how long an operation may take
                  before it counts as failed.
                type: string
                x-kubernetes-validations:
                - message: must be a positive duration
                  rule: duration(self) > duration('0s')
              planUpdatable:
                description: PlanUpdatable, if set, overrides the class's.
                type: boolean
              serviceBindingCreateParameterSchema:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              serviceBrokerName:
                type: string
              serviceClassRef:
                description: LocalObjectReference names an object in the same namespace,
                  or a cluster-wide one.
                properties:
                  name:
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
            required:
            - externalID
            - externalName
            - serviceBrokerName
            - serviceClassRef
            type: object
          status:
            description: OfferingStatus is the state of a class or plan.
            properties:
              removedFromBrokerCatalog:
                description: |-
                  RemovedFromBrokerCatalog marks an entry that can no longer be ordered. It is deleted once no
                  instance uses it.
                type: boolean
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
