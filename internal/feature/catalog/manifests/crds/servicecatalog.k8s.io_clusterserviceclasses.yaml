---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: unapproved, the API of the retired Service Catalog
    controller-gen.kubebuilder.io/version: v0.23.0
  name: clusterserviceclasses.servicecatalog.k8s.io
spec:
  group: servicecatalog.k8s.io
  names:
    kind: ClusterServiceClass
    listKind: ClusterServiceClassList
    plural: clusterserviceclasses
    singular: clusterserviceclass
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.externalName
      name: External-Name
      type: string
    - jsonPath: .spec.clusterServiceBrokerName
      name: Broker
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: ClusterServiceClass is a service of a cluster-wide broker.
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
            description: ClusterServiceClassSpec describes a cluster-wide class.
            properties:
              bindable:
                description: Bindable says whether instances can be bound, unless
                  their plan says otherwise.
                type: boolean
              bindingRetrievable:
                description: BindingRetrievable says whether the broker hands out
                  a binding's credentials again.
                type: boolean
              clusterServiceBrokerName:
                type: string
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
              instanceRetrievable:
                description: InstanceRetrievable says whether the broker describes
                  its instances on request.
                type: boolean
              planUpdatable:
                description: PlanUpdatable says whether instances can change plan,
                  unless their plan says otherwise.
                type: boolean
              requires:
                description: Requires lists permissions that the service needs on
                  Cloud Foundry.
                items:
                  type: string
                type: array
              tags:
                items:
                  type: string
                type: array
            required:
            - clusterServiceBrokerName
            - externalID
            - externalName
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
