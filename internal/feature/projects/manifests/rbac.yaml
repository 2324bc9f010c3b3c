apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:platform:projects
rules:
- apiGroups: [""]
  resources: [namespaces]
  verbs: [create, update, patch, delete]
- apiGroups: [""]
  resources: [serviceaccounts, configmaps]
  verbs: [list, watch, create]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings, clusterroles, clusterrolebindings]
  verbs: [list, watch]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [rolebindings]
  verbs: [create]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: [admin, "system:deployer", "system:image-puller", "system:image-builder", "system:image-tagger"]
  verbs: [bind]
- apiGroups: [""]
  resources: [users]
  resourceNames: ["system:slipway:revoker"]
  verbs: [impersonate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: slipway:platform:projects
  namespace: slipway-system
rules:
- {apiGroups: [""], resources: [configmaps], resourceNames: [uid-ranges], verbs: [get, update]}
---
# Taking a subject out of a binding needs the right to bind its role. That right belongs
# to an identity with this one job, so that no other request of the platform's has it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:grant-revoker
rules:
- {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings, clusterrolebindings], verbs: [get, update]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [roles, clusterroles], verbs: [bind]}
- {apiGroups: [security.openshift.io], resources: [securitycontextconstraints], verbs: [get, list, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: slipway:grant-revoker
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "slipway:grant-revoker"}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:slipway:revoker"}
---
# `oc adm new-project --admin` waits until the new admin, without their groups, may get the project.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:projects:view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- {apiGroups: [project.openshift.io], resources: [projects], verbs: [get]}
---
# Kubernetes authorizes a project as it does any cluster-wide object, and so
# cannot see the roles within it. Everyone is let through to the platform,
# which asks about that one project.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:project-access
rules:
- apiGroups: [project.openshift.io]
  resources: [projects]
  verbs: [get, list, watch, update, patch, delete]
- apiGroups: [project.openshift.io]
  resources: [projectrequests]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: slipway:project-access
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "slipway:project-access"}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:projects:admin
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- apiGroups: [project.openshift.io]
  resources: [projects/owner]
  verbs: [update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: self-provisioner
rules:
- apiGroups: [project.openshift.io]
  resources: [projectrequests]
  verbs: [create]
---
# Administrators edit the subjects to say who may create projects.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: self-provisioners
  annotations:
    release.openshift.io/create-only: "true"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: self-provisioner}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated:oauth"}
