apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: slipway-cached-pulls
  annotations: {slipway.internal/only: pods}
webhooks:
- name: cached-pulls.images.slipway.internal
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  # Other webhooks add containers and rename images.
  reinvocationPolicy: IfNeeded
  timeoutSeconds: 10
  clientConfig:
    service: {namespace: slipway-system, name: slipway, path: /webhooks/cached-pulls}
  namespaceSelector:
    matchExpressions:
    - {key: slipway.io/namespace, operator: Exists}
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, slipway-system]}
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods, pods/ephemeralcontainers], operations: [CREATE, UPDATE]}
  # Other updates, such as removing a finalizer, must work while the platform is down.
  matchConditions:
  - name: new-image
    expression: >-
      oldObject == null || ['initContainers', 'containers', 'ephemeralContainers'].exists(list,
        dyn(object.spec)[?list].orValue([]).map(c, c.image) != dyn(oldObject.spec)[?list].orValue([]).map(c, c.image))
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:platform:cached-pulls
  annotations: {slipway.internal/only: pods}
rules:
- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
