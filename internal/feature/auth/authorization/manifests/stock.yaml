# The roles that OpenShift's manuals and manifests bind by name.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cluster-reader
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {rbac.authorization.k8s.io/aggregate-to-cluster-reader: "true"}
  - matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
---
# What lies outside projects. Secrets, tokens and the platform's records are left out.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:cluster-reader
  labels: {rbac.authorization.k8s.io/aggregate-to-cluster-reader: "true"}
rules:
- {apiGroups: [""], resources: [componentstatuses, nodes, nodes/status, persistentvolumes, persistentvolumes/status, podtemplates], verbs: [get, list, watch]}
- apiGroups:
  - admissionregistration.k8s.io
  - apiextensions.k8s.io
  - apiregistration.k8s.io
  - certificates.k8s.io
  - config.openshift.io
  - coordination.k8s.io
  - flowcontrol.apiserver.k8s.io
  - imageregistry.operator.openshift.io
  - metrics.k8s.io
  - networking.k8s.io
  - node.k8s.io
  - operator.openshift.io
  - rbac.authorization.k8s.io
  - scheduling.k8s.io
  - security.openshift.io
  - storage.k8s.io
  - user.openshift.io
  resources: ["*"]
  verbs: [get, list, watch]
- {apiGroups: [authorization.openshift.io], resources: [roles, rolebindings, clusterroles, clusterrolebindings], verbs: [get, list]}
- {apiGroups: [image.openshift.io], resources: [images], verbs: [get, list, watch]}
- {apiGroups: [servicecatalog.k8s.io], resources: [clusterservicebrokers], verbs: [get, list, watch]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews, localsubjectaccessreviews], verbs: [create]}
- {apiGroups: [authorization.openshift.io], resources: [resourceaccessreviews, localresourceaccessreviews, subjectrulesreviews], verbs: [create]}
- {apiGroups: [security.openshift.io], resources: [podsecuritypolicyreviews, podsecuritypolicysubjectreviews], verbs: [create]}
- {nonResourceURLs: [/healthz, /healthz/*, /livez, /livez/*, /readyz, /readyz/*, /metrics, /version], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: basic-user
rules:
- {apiGroups: [user.openshift.io], resources: [users], resourceNames: ["~"], verbs: [get]}
- {apiGroups: [project.openshift.io], resources: [projects], verbs: [list, watch]}
- {apiGroups: [project.openshift.io], resources: [projectrequests], verbs: [list]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [get, list, watch]}
- {apiGroups: [authorization.openshift.io], resources: [clusterroles], verbs: [get, list]}
- {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get, list]}
- {apiGroups: [authorization.k8s.io], resources: [selfsubjectaccessreviews], verbs: [create]}
- {apiGroups: [authorization.openshift.io], resources: [selfsubjectrulesreviews], verbs: [create]}
---
# An existing cluster decides for itself what all its users may read.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: basic-users
  annotations: {release.openshift.io/create-only: "true", slipway.internal/only: outside}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: basic-user}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cluster-status
rules:
- {nonResourceURLs: [/, /api, /api/*, /apis, /apis/*, /healthz, /healthz/*, /openapi/*, /version, /.well-known/*], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: self-access-reviewer
rules:
- {apiGroups: [authorization.k8s.io], resources: [selfsubjectaccessreviews], verbs: [create]}
- {apiGroups: [authorization.openshift.io], resources: [selfsubjectrulesreviews], verbs: [create]}
---
# For `oc --as system:admin`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sudoer
rules:
- {apiGroups: [""], resources: [users], resourceNames: ["system:admin"], verbs: [impersonate]}
- {apiGroups: [""], resources: [groups], resourceNames: ["system:masters"], verbs: [impersonate]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cluster-admins
  annotations: {release.openshift.io/create-only: "true", slipway.internal/only: outside}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:admin"}
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:cluster-admins"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: storage-admin
rules:
- {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}
- {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}
- {apiGroups: [""], resources: [events, persistentvolumeclaims, pods], verbs: [get, list, watch]}
---
# The registry's three roles allow nothing that a project's admin lacks, so the admin can give them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: registry-viewer
rules:
- {apiGroups: [""], resources: [namespaces], verbs: [get]}
- {apiGroups: [image.openshift.io], resources: [imagestreams], verbs: [get, list, watch]}
- {apiGroups: [image.openshift.io], resources: [imagestreamtags], verbs: [get, list]}
- {apiGroups: [image.openshift.io], resources: [imagestreamimages, imagestreams/layers], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: registry-editor
rules:
- {apiGroups: [""], resources: [namespaces], verbs: [get]}
- {apiGroups: [""], resources: [secrets, serviceaccounts], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}
- {apiGroups: [image.openshift.io], resources: [imagestreams], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}
- {apiGroups: [image.openshift.io], resources: [imagestreamtags], verbs: [get, list, create, update, patch, delete]}
- {apiGroups: [image.openshift.io], resources: [imagestreamimages], verbs: [get]}
- {apiGroups: [image.openshift.io], resources: [imagestreamimports], verbs: [create]}
- {apiGroups: [image.openshift.io], resources: [imagestreams/layers], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: registry-admin
rules:
- {apiGroups: [""], resources: [namespaces], verbs: [get]}
- {apiGroups: [""], resources: [secrets, serviceaccounts], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}
- {apiGroups: [image.openshift.io], resources: [imagestreams], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}
- {apiGroups: [image.openshift.io], resources: [imagestreamtags], verbs: [get, list, create, update, patch, delete]}
- {apiGroups: [image.openshift.io], resources: [imagestreamimages], verbs: [get]}
- {apiGroups: [image.openshift.io], resources: [imagestreamimports], verbs: [create]}
- {apiGroups: [image.openshift.io], resources: [imagestreams/layers], verbs: [get, update]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}
- {apiGroups: [authorization.k8s.io], resources: [localsubjectaccessreviews], verbs: [create]}
- {apiGroups: [authorization.openshift.io], resources: [localresourceaccessreviews, subjectrulesreviews], verbs: [create]}
- {apiGroups: [project.openshift.io], resources: [projects/owner], verbs: [delete]}
