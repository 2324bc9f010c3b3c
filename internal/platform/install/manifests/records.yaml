# A record written by anyone else would skip validation, admission and quota.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: slipway-records
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [records.slipway.internal]
      apiVersions: ["*"]
      resources: ["*"]
      operations: [CREATE, UPDATE, DELETE]
  matchConditions:
  - name: not-the-platform
    expression: >-
      !(request.userInfo.username in ["system:slipway:platform", "system:serviceaccount:slipway-system:slipway"])
  validations:
  # The namespace controller has a known name on most clusters. Elsewhere the
  # namespace's own state lets it through, once that has reached this policy.
  - expression: >-
      request.operation == "DELETE" &&
      (request.userInfo.username == "system:serviceaccount:kube-system:namespace-controller" ||
      (namespaceObject != null && has(namespaceObject.metadata.deletionTimestamp)))
    reason: Forbidden
    message: records are Slipway's private storage; change or delete the object that this record holds
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: slipway-records
spec:
  policyName: slipway-records
  validationActions: [Deny]
---
# Each request for a record serves one that already holds a seat in
# kube-apiserver. Queued behind those, it would wait for itself.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: slipway-records
spec:
  matchingPrecedence: 500
  priorityLevelConfiguration: {name: exempt}
  rules:
  - subjects:
    - kind: User
      user: {name: "system:slipway:platform"}
    - kind: ServiceAccount
      serviceAccount: {namespace: slipway-system, name: slipway}
    resourceRules:
    - apiGroups: [records.slipway.internal]
      resources: ["*"]
      verbs: ["*"]
      namespaces: ["*"]
      clusterScope: true
    - apiGroups: [authorization.k8s.io]
      resources: [subjectaccessreviews]
      verbs: [create]
      clusterScope: true
