apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:platform:service-ca
rules:
- apiGroups: [""]
  resources: [services]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, update]
- apiGroups: ["", admissionregistration.k8s.io, apiregistration.k8s.io, apiextensions.k8s.io]
  resources: [configmaps, mutatingwebhookconfigurations, validatingwebhookconfigurations, apiservices, customresourcedefinitions]
  verbs: [get, list, watch, update]
- apiGroups: [config.openshift.io]
  resources: [proxies]
  verbs: [get, list, watch]
---
# The router reads this one. Projects get theirs as they are made.
apiVersion: v1
kind: ConfigMap
metadata:
  name: openshift-service-ca.crt
  namespace: slipway-system
  annotations:
    release.openshift.io/create-only: "true"
    service.beta.openshift.io/inject-cabundle: "true"
