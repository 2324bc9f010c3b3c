# The registry asks for "get" on imagestreams/layers before a pull, and for "update" before a push.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:image-puller
rules:
- {apiGroups: [image.openshift.io], resources: [imagestreams/layers], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:image-pusher
rules:
- {apiGroups: [image.openshift.io], resources: [imagestreams/layers], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:image-builder
rules:
- {apiGroups: [image.openshift.io], resources: [imagestreams/layers], verbs: [get, update]}
- {apiGroups: [image.openshift.io], resources: [imagestreams], verbs: [get, create]}
---
# For the tagImages hooks of deployment configs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:image-tagger
rules:
- {apiGroups: [image.openshift.io], resources: [imagestreamtags], verbs: [create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:image-pruner
rules:
- {apiGroups: [image.openshift.io], resources: [images/prune], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:images:view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- {apiGroups: [image.openshift.io], resources: [imagestreams], verbs: [get, list, watch]}
- {apiGroups: [image.openshift.io], resources: [imagestreamtags], verbs: [get, list]}
- {apiGroups: [image.openshift.io], resources: [imagestreamimages, imagestreams/status, imagestreams/layers], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:images:edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- {apiGroups: [image.openshift.io], resources: [imagestreams], verbs: [create, update, patch, delete, deletecollection]}
- {apiGroups: [image.openshift.io], resources: [imagestreamtags], verbs: [create, update, patch, delete]}
- {apiGroups: [image.openshift.io], resources: [imagestreamimports], verbs: [create]}
- {apiGroups: [image.openshift.io], resources: [imagestreams/layers], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:platform:images
rules:
- {apiGroups: [image.openshift.io], resources: [imagestreams], verbs: [get, list, watch, create]}
- {apiGroups: [image.openshift.io], resources: [imagestreams/status], verbs: [update]}
- {apiGroups: [image.openshift.io], resources: [images], verbs: [get, list, create, delete]}
- {apiGroups: [image.openshift.io], resources: [imagestreamtags], verbs: [get, list]}
- {apiGroups: [image.openshift.io], resources: [imagestreamimages], verbs: [get]}
# Imports read a project's pull Secrets, and pods get one for the registry.
- {apiGroups: [""], resources: [secrets], verbs: [get, list, create, update]}
- {apiGroups: [""], resources: [serviceaccounts], verbs: [get]}
# Triggers.
- {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get, list, watch, patch]}
- {apiGroups: [batch], resources: [cronjobs], verbs: [get, list, watch, patch]}
# Pruning keeps what any of these names.
- {apiGroups: [""], resources: [pods, replicationcontrollers, namespaces], verbs: [list]}
- {apiGroups: [apps], resources: [replicasets, controllerrevisions], verbs: [list]}
- {apiGroups: [batch], resources: [jobs], verbs: [list]}
- {apiGroups: [apps.openshift.io], resources: [deploymentconfigs], verbs: [list]}
- {apiGroups: [build.openshift.io], resources: [buildconfigs, builds], verbs: [list]}
