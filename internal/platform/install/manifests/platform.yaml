apiVersion: v1
kind: Namespace
metadata:
  name: slipway-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
    # Network policies admit the router's pods by these.
    policy-group.network.openshift.io/ingress: ""
    network.openshift.io/policy-group: ingress
---
# What any aggregated API server needs, and the records.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:platform:core
rules:
- apiGroups: [records.slipway.internal]
  resources: ["*"]
  verbs: [get, list, watch, create, update, delete]
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
- apiGroups: [""]
  resources: [namespaces, resourcequotas]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [resourcequotas/status]
  verbs: [update]
- apiGroups: [""]
  resources: [events]
  verbs: [get, create, patch]
- apiGroups: [admissionregistration.k8s.io]
  resources:
  - mutatingwebhookconfigurations
  - validatingwebhookconfigurations
  - mutatingadmissionpolicies
  - mutatingadmissionpolicybindings
  - validatingadmissionpolicies
  - validatingadmissionpolicybindings
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: slipway:platform:core
  namespace: kube-system
rules:
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [extension-apiserver-authentication]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: slipway:platform:core
  namespace: slipway-system
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
# For the dry run that the probe webhook answers.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create]
---
# Tells the platform that kube-apiserver can reach its webhooks. It matches
# only the platform's own probe, and can hold up nothing else.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: slipway-probe
webhooks:
- name: probe.slipway.internal
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  timeoutSeconds: 3
  clientConfig:
    service: {namespace: slipway-system, name: slipway, path: /webhooks/probe}
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: slipway-system}
  objectSelector:
    matchLabels: {slipway.internal/probe: "true"}
  rules:
  - apiGroups: [""]
    apiVersions: [v1]
    resources: [configmaps]
    operations: [CREATE]
