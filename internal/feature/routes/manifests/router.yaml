# It holds nothing that runs. Projects name its service account "router" when they share a certificate.
apiVersion: v1
kind: Namespace
metadata:
  name: openshift-ingress
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:router
rules:
  - apiGroups: [route.openshift.io]
    resources: [routes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [services, pods]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [operator.openshift.io]
    resources: [ingresscontrollers]
    verbs: [list, watch]
  - apiGroups: [config.openshift.io]
    resources: [ingresses]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [openshift-service-ca.crt]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: slipway:router
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "slipway:router"}
subjects:
  - {kind: ServiceAccount, namespace: slipway-system, name: router}
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:slipway:router"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: slipway:router
  namespace: openshift-ingress
rules:
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [router]
    verbs: [impersonate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: slipway:router
  namespace: openshift-ingress
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "slipway:router"}
subjects:
  - {kind: ServiceAccount, namespace: slipway-system, name: router}
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:slipway:router"}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: router
  namespace: slipway-system
  annotations: {slipway.internal/only: pods}
---
# It names no type, so the one that an administrator gives it stays.
apiVersion: v1
kind: Service
metadata:
  name: router
  namespace: slipway-system
  annotations: {slipway.internal/only: pods}
spec:
  selector: {app.kubernetes.io/name: slipway-router}
  ports:
    - {name: http, port: 80, targetPort: router}
    - {name: https, port: 443, targetPort: router-tls}
---
# For the health of the ingress operator.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: slipway:platform:router
  namespace: slipway-system
  annotations: {slipway.internal/only: pods}
rules:
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [slipway-router]
    verbs: [get]
