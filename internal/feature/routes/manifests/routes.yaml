apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:routes:view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [route.openshift.io]
    resources: [routes, routes/status]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:routes:edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [route.openshift.io]
    resources: [routes]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [route.openshift.io]
    resources: [routes/custom-host]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:platform:routes
rules:
  - apiGroups: [route.openshift.io]
    resources: [routes]
    verbs: [get, list, watch]
  - apiGroups: [route.openshift.io]
    resources: [routes/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
---
# It names no type, so the one that an administrator gives it stays.
apiVersion: v1
kind: Service
metadata:
  name: router
  namespace: slipway-system
  annotations:
    slipway.internal/front: "true"
    slipway.internal/only: pods
spec:
  ports:
    - {name: http, port: 80, targetPort: router}
    - {name: https, port: 443, targetPort: router-tls}
