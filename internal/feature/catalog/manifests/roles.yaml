apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:platform:catalog
rules:
- apiGroups: [servicecatalog.k8s.io]
  resources: [clusterservicebrokers, servicebrokers, serviceinstances, servicebindings]
  verbs: [get, list, watch, patch]
- apiGroups: [servicecatalog.k8s.io]
  resources: [clusterserviceclasses, serviceclasses, clusterserviceplans, serviceplans]
  verbs: [get, list, watch, create, update, delete]
- apiGroups: [servicecatalog.k8s.io]
  resources:
  - clusterservicebrokers/status
  - servicebrokers/status
  - clusterserviceclasses/status
  - serviceclasses/status
  - clusterserviceplans/status
  - serviceplans/status
  - serviceinstances/status
  - servicebindings/status
  verbs: [update]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, update, delete]
# To keep apps bound, and roll them out with new credentials.
- apiGroups: [apps, apps.openshift.io]
  resources: [deployments, statefulsets, daemonsets, deploymentconfigs]
  verbs: [get, list, watch, patch]
- apiGroups: [apps.openshift.io]
  resources: [deploymentconfigs/instantiate]
  verbs: [create]
- apiGroups: [""]
  resources: [replicationcontrollers]
  verbs: [get]
---
# No role lets a user write a status, which says what a broker holds.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:catalog:edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [servicecatalog.k8s.io]
  resources: [serviceinstances, servicebindings]
  verbs: [create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:catalog:admin
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- apiGroups: [servicecatalog.k8s.io]
  resources: [servicebrokers]
  verbs: [create, update, patch, delete, deletecollection]
# For default parameters.
- apiGroups: [servicecatalog.k8s.io]
  resources: [serviceclasses, serviceplans]
  verbs: [update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:catalog:view
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [servicecatalog.k8s.io]
  resources: [servicebrokers, serviceclasses, serviceplans, serviceinstances, servicebindings]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:catalog:browse
rules:
- apiGroups: [servicecatalog.k8s.io]
  resources: [clusterserviceclasses, clusterserviceplans]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: slipway:catalog:browse
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "slipway:catalog:browse"}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
