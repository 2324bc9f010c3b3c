apiVersion: v1
kind: Namespace
metadata:
  name: openshift-config
---
apiVersion: v1
kind: Namespace
metadata:
  name: openshift-ingress-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:platform:operators
rules:
# A missing object is made again by an apply, which takes create and patch.
- apiGroups: [config.openshift.io]
  resources: [images, apiservers, ingresses, networks, projects, clusterversions, clusteroperators]
  verbs: [get, list, watch, create, patch]
- apiGroups: [config.openshift.io]
  resources: [ingresses, clusterversions, images/status, networks/status, clusterversions/status, clusteroperators/status]
  verbs: [update]
- apiGroups: [operator.openshift.io]
  resources: [kubeapiservers, openshiftapiservers, ingresscontrollers, servicecatalogapiservers, servicecatalogcontrollermanagers]
  verbs: [get, list, watch, create, patch, update]
- apiGroups: [imageregistry.operator.openshift.io]
  resources: [configs]
  verbs: [get, list, watch, create, patch, update]
- apiGroups: [osb.openshift.io]
  resources: [automationbrokers, templateservicebrokers]
  verbs: [get, list, watch, create, patch, update]
- apiGroups: [operator.openshift.io, imageregistry.operator.openshift.io, osb.openshift.io]
  resources:
  - kubeapiservers/status
  - openshiftapiservers/status
  - ingresscontrollers/status
  - servicecatalogapiservers/status
  - servicecatalogcontrollermanagers/status
  - configs/status
  - automationbrokers/status
  - templateservicebrokers/status
  verbs: [update]
- apiGroups: [config.openshift.io]
  resources: [infrastructures, dnses, authentications, oauths, consoles, featuregates, proxies]
  verbs: [get, list, watch, create, patch]
- apiGroups: [config.openshift.io]
  resources: [dnses, authentications, oauths, infrastructures/status, consoles/status, featuregates/status, proxies/status]
  verbs: [update]
# For the console's address.
- apiGroups: [route.openshift.io]
  resources: [routes]
  verbs: [list]
# For the address ranges.
- apiGroups: [""]
  resources: [nodes]
  verbs: [list]
- apiGroups: [networking.k8s.io]
  resources: [servicecidrs]
  verbs: [list]
# To turn the catalog's API off, and to clear away what deleted projects left in it.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames:
  - clusterservicebrokers.servicecatalog.k8s.io
  - clusterserviceclasses.servicecatalog.k8s.io
  - clusterserviceplans.servicecatalog.k8s.io
  - servicebrokers.servicecatalog.k8s.io
  - serviceclasses.servicecatalog.k8s.io
  - serviceplans.servicecatalog.k8s.io
  - serviceinstances.servicecatalog.k8s.io
  - servicebindings.servicecatalog.k8s.io
  verbs: [get, update]
- apiGroups: [servicecatalog.k8s.io]
  resources: [servicebrokers, serviceclasses, serviceplans, serviceinstances, servicebindings]
  verbs: [list, patch, delete]
- apiGroups: [servicecatalog.k8s.io]
  resources: [clusterservicebrokers]
  resourceNames: [ansible-service-broker, template-service-broker]
  verbs: [delete]
---
# What a project template may hold.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:platform:project-template
rules:
- apiGroups: [""]
  resources: [configmaps, limitranges, resourcequotas, secrets, serviceaccounts]
  verbs: [create, patch]
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  verbs: [create, patch]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [rolebindings]
  verbs: [create, patch]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: [admin, edit, view, "system:image-puller", "system:image-builder", "system:deployer"]
  verbs: [bind]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: slipway:platform:project-template
  namespace: openshift-config
rules:
- apiGroups: [template.openshift.io]
  resources: [templates]
  verbs: [get]
---
# `oc version` reads this.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:version-reader
rules:
- apiGroups: [config.openshift.io]
  resources: [clusterversions]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: slipway:version-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "slipway:version-reader"}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: slipway-configuration
webhooks:
- name: configuration.slipway.internal
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  timeoutSeconds: 10
  clientConfig:
    service: {namespace: slipway-system, name: slipway, path: /webhooks/configuration}
  rules:
  - apiGroups: [config.openshift.io]
    apiVersions: [v1]
    resources: [images, apiservers, ingresses, networks, projects, clusterversions,
      infrastructures, dnses, authentications, oauths, consoles, featuregates, proxies]
    operations: [CREATE, UPDATE]
  - apiGroups: [operator.openshift.io, imageregistry.operator.openshift.io, osb.openshift.io]
    apiVersions: [v1]
    resources:
    - kubeapiservers
    - openshiftapiservers
    - ingresscontrollers
    - servicecatalogapiservers
    - servicecatalogcontrollermanagers
    - configs
    - automationbrokers
    - templateservicebrokers
    operations: [CREATE, UPDATE]
---
apiVersion: v1
kind: Namespace
metadata:
  name: openshift-config-managed
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: slipway:platform:console-public
  namespace: openshift-config-managed
rules:
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, create, update, delete]
---
# `oc whoami --show-console` reads this.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: console-public
  namespace: openshift-config-managed
rules:
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [console-public]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: console-public
  namespace: openshift-config-managed
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: console-public}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
