apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: slipway:platform:login
  namespace: slipway-system
rules:
- {apiGroups: [""], resources: [secrets], resourceNames: [htpasswd], verbs: [get]}
---
# A token's name is its hash, so only its holder can name it, and so log out.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:own-login
rules:
- {apiGroups: [user.openshift.io], resources: [users], resourceNames: ["~"], verbs: [get]}
- {apiGroups: [oauth.openshift.io], resources: [oauthaccesstokens], verbs: [delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: slipway:own-login
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "slipway:own-login"}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:oauth-discovery
  annotations: {slipway.internal/only: outside}
rules:
- {nonResourceURLs: [/.well-known/oauth-authorization-server], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: slipway:oauth-discovery
  annotations: {slipway.internal/only: outside}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "slipway:oauth-discovery"}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:unauthenticated"}
