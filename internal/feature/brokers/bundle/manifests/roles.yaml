apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:platform:bundle-broker
rules:
- apiGroups: [""]
  resources: [namespaces, pods]
  verbs: [get, list, watch, create, delete]
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [create, delete]
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [get, create]
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
# Bundles of runtime 1 hand over their credentials through exec.
- apiGroups: [""]
  resources: [pods/exec]
  verbs: [create]
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  verbs: [list, create, delete, deletecollection]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, clusterroles, clusterrolebindings]
  verbs: [get, list, watch]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [rolebindings]
  verbs: [get, list, watch, create, update, delete, deletecollection]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: [admin, edit, view, "system:image-puller"]
  verbs: [bind]
- apiGroups: [image.openshift.io]
  resources: [imagestreams]
  verbs: [list, watch]
- apiGroups: [image.openshift.io]
  resources: [imagestreamimages, imagestreams/layers]
  verbs: [get]
- apiGroups: [servicecatalog.k8s.io]
  resources: [clusterservicebrokers]
  verbs: [get, list, watch, create, update]
- apiGroups: [servicecatalog.k8s.io]
  resources: [serviceinstances]
  verbs: [list]
- nonResourceURLs: [/version/openshift]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: slipway:platform:bundle-broker
  namespace: openshift-ansible-service-broker
rules:
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [get, list, watch, create, update, delete]
# To keep the image that each instance last ran.
- apiGroups: [image.openshift.io]
  resources: [imagestreams]
  verbs: [get, create, update]
