apiVersion: v1
kind: ServiceAccount
metadata:
  name: slipway
  namespace: slipway-system
  annotations: {slipway.internal/only: pods}
---
apiVersion: v1
kind: Service
metadata:
  name: slipway
  namespace: slipway-system
  annotations: {slipway.internal/only: pods, slipway.internal/front: "true"}
spec:
  ports:
  - {name: https, port: 443, targetPort: api}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: slipway-config
  namespace: slipway-system
  annotations: {slipway.internal/only: pods, release.openshift.io/create-only: "true"}
data:
  config.yaml: |
    apiVersion: operator.openshift.io/v1
    kind: GenericOperatorConfig
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: slipway:platform:pods
  namespace: slipway-system
  annotations: {slipway.internal/only: pods}
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [slipway-tls, slipway-router-tls]
  verbs: [get, update]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list, watch]
