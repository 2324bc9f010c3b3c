apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:templates:view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [template.openshift.io]
    resources: [templates, templateinstances]
    verbs: [get, list, watch]
---
# No role here has the verb assign, which lets one act as anybody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:templates:edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [template.openshift.io]
    resources: [templates, templateinstances]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [template.openshift.io]
    resources: [processedtemplates]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:platform:templates
rules:
  - apiGroups: [template.openshift.io]
    resources: [templateinstances]
    verbs: [get, list, watch, patch]
  - apiGroups: [template.openshift.io]
    resources: [templateinstances/status]
    verbs: [patch]
  # An instance's objects are made as its requester.
  - apiGroups: [""]
    resources: [users, groups, serviceaccounts]
    verbs: [impersonate]
  - apiGroups: [authentication.k8s.io]
    resources: ["*"]
    verbs: [impersonate]
---
# For the key from which instances' generated values are derived.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: slipway:platform:templates
  namespace: slipway-system
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create]
