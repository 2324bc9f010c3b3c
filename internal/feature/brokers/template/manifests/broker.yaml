apiVersion: v1
kind: Namespace
metadata:
  name: openshift-template-service-broker
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:platform:template-broker
rules:
- apiGroups: [template.openshift.io]
  resources: [templates]
  verbs: [list, watch]
- apiGroups: [template.openshift.io]
  resources: [templateinstances]
  verbs: [get, create, delete, assign]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, create]
- apiGroups: [""]
  resources: [configmaps, services]
  verbs: [get]
- apiGroups: [route.openshift.io]
  resources: [routes]
  verbs: [get]
- apiGroups: [servicecatalog.k8s.io]
  resources: [clusterservicebrokers]
  verbs: [get, list, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: slipway:platform:template-broker
  namespace: openshift-template-service-broker
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [update, delete]
