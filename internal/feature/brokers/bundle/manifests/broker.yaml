apiVersion: v1
kind: Namespace
metadata:
  name: openshift-ansible-service-broker
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: broker-config
  namespace: openshift-ansible-service-broker
  annotations:
    release.openshift.io/create-only: "true"
data:
  broker-config: |
    registry:
    - name: localregistry
      type: local_openshift
      namespaces: [openshift]
      white_list: [".*-apb$"]
    openshift:
      sandbox_role: edit
      keep_namespace: false
      keep_namespace_on_error: false
    broker:
      launch_apb_on_bind: false
      paused: false
