# The project whose images and templates everyone may use.
apiVersion: v1
kind: Namespace
metadata:
  name: openshift
  labels:
    pod-security.kubernetes.io/enforce: baseline
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: builder, namespace: openshift}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: deployer, namespace: openshift}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "system:image-builders", namespace: openshift}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:image-builder"}
subjects: [{kind: ServiceAccount, name: builder, namespace: openshift}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: shared-resource-viewer, namespace: openshift}
rules:
- {apiGroups: [image.openshift.io], resources: [imagestreams], verbs: [get, list, watch]}
- {apiGroups: [image.openshift.io], resources: [imagestreamtags], verbs: [get, list]}
- {apiGroups: [image.openshift.io], resources: [imagestreamimages, imagestreams/layers], verbs: [get]}
- {apiGroups: [template.openshift.io], resources: [templates], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: shared-resource-viewers, namespace: openshift}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: shared-resource-viewer}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}]
