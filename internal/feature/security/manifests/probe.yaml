# An existing cluster's default Pod Security level shows in a dry run here. This namespace has no level of its own, and no pod runs in it.
apiVersion: v1
kind: Namespace
metadata:
  name: openshift-infra
  annotations: {slipway.internal/only: pods}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: pod-security-probe
  namespace: openshift-infra
  annotations: {slipway.internal/only: pods}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: slipway:platform:security
  namespace: openshift-infra
  annotations: {slipway.internal/only: pods}
rules:
- {apiGroups: [""], resources: [pods], verbs: [create]}
