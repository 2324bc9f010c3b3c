# Only changes of a spec are sent here. So statuses, finalizers and the abandon
# annotation can be written, and projects deleted, while the platform is away.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: slipway-service-catalog
webhooks:
- name: servicecatalog.slipway.internal
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  timeoutSeconds: 15
  clientConfig:
    service: {namespace: slipway-system, name: slipway, path: /webhooks/servicecatalog}
  matchConditions:
  - name: spec-changes
    expression: oldObject == null || !has(object.spec) || object.spec != oldObject.spec
  # A class needs only its look-up labels, and one from a catalog brings them along.
  - name: not-from-a-catalog
    expression: >-
      !request.kind.kind.endsWith('Class') || !has(object.metadata.ownerReferences)
  rules:
  - apiGroups: [servicecatalog.k8s.io]
    apiVersions: [v1beta1]
    resources: [serviceinstances, servicebindings, clusterservicebrokers, servicebrokers, clusterserviceclasses, serviceclasses]
    operations: [CREATE, UPDATE]
