# These are called in order, and only for the objects that may need them.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: slipway-images
webhooks:
# Triggers and local names. If these were missed, a placeholder would roll out, or a public image run in a stream's place.
- name: workloads.images.slipway.internal
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  timeoutSeconds: 15
  clientConfig:
    service: {namespace: slipway-system, name: slipway, path: /webhooks/images/resolve}
  namespaceSelector: &tenants
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, slipway-system]}
  rules:
  - {apiGroups: [apps], apiVersions: [v1], resources: [deployments, replicasets, statefulsets, daemonsets], operations: [CREATE, UPDATE]}
  - {apiGroups: [batch], apiVersions: [v1], resources: [cronjobs, jobs], operations: [CREATE, UPDATE]}
  - {apiGroups: [""], apiVersions: [v1], resources: [replicationcontrollers], operations: [CREATE, UPDATE]}
  matchConditions:
  - name: not-being-deleted
    expression: "!has(object.metadata.deletionTimestamp)"
  # A Deployment finds its ReplicaSets by their templates, and would make one after another.
  - name: not-of-a-deployment
    expression: >-
      request.kind.kind != 'ReplicaSet' || !object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'Deployment')
  - name: trigger-or-new-short-name
    expression: >-
      'image.openshift.io/triggers' in object.metadata.?annotations.orValue({}) ||
      [object.spec.?jobTemplate.spec.orValue(object.spec).?template.spec.orValue({})].exists(pod,
        (pod.?containers.orValue([]) + pod.?initContainers.orValue([])).exists(c, !c.?image.orValue('/').contains('/') && (oldObject == null ||
          [oldObject.spec.?jobTemplate.spec.orValue(oldObject.spec).?template.spec.orValue({})].all(was,
            (was.?containers.orValue([]) + was.?initContainers.orValue([])).all(w, w.name != c.name || w.?image.orValue('') != c.image)))))
- name: pods.images.slipway.internal
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  timeoutSeconds: 15
  clientConfig:
    service: {namespace: slipway-system, name: slipway, path: /webhooks/images/resolve}
  namespaceSelector: *tenants
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods, pods/ephemeralcontainers], operations: [CREATE, UPDATE]}
  matchConditions:
  - name: new-short-name
    expression: >-
      (object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([]) + object.spec.?ephemeralContainers.orValue([])).exists(c,
        !c.?image.orValue('/').contains('/') && (oldObject == null ||
          (oldObject.spec.?containers.orValue([]) + oldObject.spec.?initContainers.orValue([]) + oldObject.spec.?ephemeralContainers.orValue([])).all(w,
            w.name != c.name || w.?image.orValue('') != c.image)))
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
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  matchConditions:
  - name: integrated-registry
    expression: >-
      ((object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([])).map(c, c.?image.orValue('')) +
        object.spec.?volumes.orValue([]).map(v, v.?image.reference.orValue(''))).exists(image,
        image.startsWith('image-registry.openshift-image-registry.svc:5000/') || image.startsWith('docker-registry.default.svc:5000/'))
