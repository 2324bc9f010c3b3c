apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:apps:view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [apps.openshift.io]
    resources: [deploymentconfigs]
    verbs: [get, list, watch]
  - apiGroups: [apps.openshift.io]
    resources: [deploymentconfigs/status, deploymentconfigs/scale, deploymentconfigs/log]
    verbs: [get]
---
# Kubernetes adds view to edit, and edit to admin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:apps:edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [apps.openshift.io]
    resources: [deploymentconfigs]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [apps.openshift.io]
    resources: [deploymentconfigs/scale]
    verbs: [update, patch]
  - apiGroups: [apps.openshift.io]
    resources: [deploymentconfigs/instantiate, deploymentconfigs/rollback]
    verbs: [create]
---
# For custom strategies. It must stay within the edit role.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:deployer
rules:
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [get, list, watch, update, patch, delete]
  - apiGroups: [""]
    resources: [replicationcontrollers/scale]
    verbs: [get, update, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:platform:apps
rules:
  - apiGroups: [apps.openshift.io]
    resources: [deploymentconfigs]
    verbs: [get, list, watch, patch]
  - apiGroups: [apps.openshift.io]
    resources: [deploymentconfigs/status, deploymentconfigs/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [replicationcontrollers, pods]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [image.openshift.io]
    resources: [imagestreams]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [deployer]
    verbs: [impersonate]
