apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:platform:dialer
rules:
- apiGroups: [""]
  resources: [nodes, pods]
  verbs: [list]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list]
- apiGroups: [networking.k8s.io]
  resources: [ipaddresses]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: slipway:platform:dialer
  namespace: slipway-system
rules:
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [tenant-egress]
  verbs: [get]
