# The installer writes roles, which takes a cluster administrator. It is one only while it runs.
{{- define "slipway.whileRunning" }}
    helm.sh/hook: post-install,post-upgrade,post-rollback,pre-delete
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: slipway-installer
  namespace: slipway-system
  annotations: {{- template "slipway.whileRunning" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: slipway-installer
  annotations: {{- template "slipway.whileRunning" }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, namespace: slipway-system, name: slipway-installer}]
