# On the embedded cluster every namespace is a project, even before it has been labelled as one.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: slipway-security
  annotations: {slipway.internal/only: outside}
webhooks:
# It is called again if a later webhook changes the pod, so an injected container is checked too.
- &webhook
  name: pods.security.slipway.internal
  admissionReviewVersions: [v1]
  sideEffects: NoneOnDryRun
  failurePolicy: Fail
  timeoutSeconds: 30
  clientConfig:
    service: {namespace: slipway-system, name: slipway, path: /webhooks/pods}
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [default, kube-system, slipway-system]}
    - {key: openshift.io/run-level, operator: NotIn, values: ["0", "1"]}
  reinvocationPolicy: IfNeeded
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  - {apiGroups: [""], apiVersions: [v1], resources: [pods/ephemeralcontainers], operations: [UPDATE]}
  - {apiGroups: [""], apiVersions: [v1], resources: [pods/exec, pods/attach], operations: [CONNECT]}
# Finalizers and owners change without it, so pods can be deleted while the platform is away.
- <<: *webhook
  name: updates.security.slipway.internal
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
  matchConditions:
  - name: more-than-finalizers-or-owners
    expression: >-
      object.spec != oldObject.spec ||
      object.metadata.?labels.orValue({}) != oldObject.metadata.?labels.orValue({}) ||
      object.metadata.?annotations.orValue({}) != oldObject.metadata.?annotations.orValue({})
---
# On an existing cluster, no request in another namespace reaches the platform.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: slipway-security
  annotations: {slipway.internal/only: pods}
webhooks:
# It is called again if a later webhook changes the pod, so an injected container is checked too.
- &webhook
  name: pods.security.slipway.internal
  admissionReviewVersions: [v1]
  sideEffects: NoneOnDryRun
  failurePolicy: Fail
  timeoutSeconds: 30
  clientConfig:
    service: {namespace: slipway-system, name: slipway, path: /webhooks/pods}
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, slipway-system]}
    - {key: openshift.io/run-level, operator: NotIn, values: ["0", "1"]}
    - {key: slipway.io/namespace, operator: Exists}
  reinvocationPolicy: IfNeeded
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  - {apiGroups: [""], apiVersions: [v1], resources: [pods/ephemeralcontainers], operations: [UPDATE]}
  - {apiGroups: [""], apiVersions: [v1], resources: [pods/exec, pods/attach], operations: [CONNECT]}
# Finalizers and owners change without it, so pods can be deleted while the platform is away.
- <<: *webhook
  name: updates.security.slipway.internal
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
  matchConditions:
  - name: more-than-finalizers-or-owners
    expression: >-
      object.spec != oldObject.spec ||
      object.metadata.?labels.orValue({}) != oldObject.metadata.?labels.orValue({}) ||
      object.metadata.?annotations.orValue({}) != oldObject.metadata.?annotations.orValue({})
