apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: slipway-network-policy}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [networking.k8s.io], apiVersions: ["*"], resources: [networkpolicies], operations: [CREATE, UPDATE]}]
  validations:
  - expression: "false"
    message: the embedded cluster stores NetworkPolicies but does not enforce them; every pod can still reach every other
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: slipway-network-policy}
spec: {policyName: slipway-network-policy, validationActions: [Warn]}
