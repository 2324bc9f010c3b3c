# These are called in order, and only for the objects that may need them.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: slipway-images
webhooks:
# Triggers and local names. A controller catches up on triggers if this is missed.
- name: workloads.images.slipway.internal
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  timeoutSeconds: 10
  clientConfig:
    service: {namespace: slipway-system, name: slipway, path: /webhooks/images/resolve}
  namespaceSelector: &tenants
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, slipway-system]}
  rules:
  - {apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets, daemonsets], operations: [CREATE, UPDATE]}
  - {apiGroups: [batch], apiVersions: [v1], resources: [cronjobs], operations: [CREATE, UPDATE]}
  matchConditions:
  - name: trigger-or-short-name
    expression: >-
      'image.openshift.io/triggers' in object.metadata.?annotations.orValue({}) ||
      [object.spec.?jobTemplate.spec.orValue(object.spec).template.spec].exists(pod,
        (pod.?containers.orValue([]) + pod.?initContainers.orValue([])).exists(c, !c.?image.orValue('/').contains('/')))
- name: pods.images.slipway.internal
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  timeoutSeconds: 10
  clientConfig:
    service: {namespace: slipway-system, name: slipway, path: /webhooks/images/resolve}
  namespaceSelector: *tenants
  rules: &pods
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  matchConditions:
  - name: short-name
    expression: >-
      (object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([])).exists(c, !c.?image.orValue('/').contains('/'))
# A pod cannot be given a pull Secret later, so this one must not be missed.
- name: credentials.images.slipway.internal
  admissionReviewVersions: [v1]
  sideEffects: NoneOnDryRun
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  timeoutSeconds: 10
  clientConfig:
    service: {namespace: slipway-system, name: slipway, path: /webhooks/images/credentials}
  namespaceSelector: *tenants
  rules: *pods
  matchConditions:
  - name: integrated-registry
    expression: >-
      ((object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([])).map(c, c.?image.orValue('')) +
        object.spec.?volumes.orValue([]).map(v, v.?image.reference.orValue(''))).exists(image,
        image.startsWith('image-registry.openshift-image-registry.svc:5000/') || image.startsWith('docker-registry.default.svc:5000/'))
