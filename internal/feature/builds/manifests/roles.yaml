apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:builds:view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- {apiGroups: [build.openshift.io], resources: [buildconfigs, builds], verbs: [get, list, watch]}
- {apiGroups: [build.openshift.io], resources: [builds/log], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:builds:edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- {apiGroups: [build.openshift.io], resources: [buildconfigs, builds], verbs: [create, update, patch, delete, deletecollection]}
- apiGroups: [build.openshift.io]
  resources: [buildconfigs/instantiate, buildconfigs/instantiatebinary, buildconfigs/webhooks, builds/clone]
  verbs: [create]
---
# Whoever makes a build or a config needs the role of its strategy too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:build-strategy-docker
rules:
- {apiGroups: [build.openshift.io], resources: [builds/docker], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:build-strategy-source
rules:
- {apiGroups: [build.openshift.io], resources: [builds/source], verbs: [create]}
---
# A project binds this to system:unauthenticated in order to let a git host in.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:webhook
rules:
- {apiGroups: [build.openshift.io], resources: [buildconfigs/webhooks], verbs: [create]}
---
# An administrator may change the subjects of these three, and that lasts.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:build-strategy-docker-binding
  annotations: {release.openshift.io/create-only: "true"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:build-strategy-docker"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:build-strategy-source-binding
  annotations: {release.openshift.io/create-only: "true"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:build-strategy-source"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:webhooks
  annotations: {release.openshift.io/create-only: "true"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:webhook"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:platform:builds
rules:
- {apiGroups: [build.openshift.io], resources: [buildconfigs], verbs: [get, list, watch, update]}
- {apiGroups: [build.openshift.io], resources: [builds], verbs: [get, list, watch, create, delete]}
- {apiGroups: [build.openshift.io], resources: [builds/details, builds/finalizers, buildconfigs/finalizers], verbs: [update]}
- {apiGroups: [build.openshift.io], resources: [builds/docker, builds/source], verbs: [create]}
- {apiGroups: [image.openshift.io], resources: [imagestreams], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, delete]}
- {apiGroups: [""], resources: [pods/log, configmaps, serviceaccounts], verbs: [get]}
# A build's ticket, and the Secrets that it names.
- {apiGroups: [""], resources: [secrets], verbs: [get, list, create, delete]}
