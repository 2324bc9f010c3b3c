- name: Delete the servers and their data
  when: not _apb_namespace_deleted | default(false)
  kubernetes.core.k8s:
    state: absent
    namespace: "{{ namespace }}"
    definition:
    - {apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, metadata: {name: "{{ app }}-dev"}}
    - {apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, metadata: {name: "{{ app }}-prod"}}
    - {apiVersion: v1, kind: Service, metadata: {name: "{{ app }}"}}
    - {apiVersion: v1, kind: Secret, metadata: {name: "{{ app }}"}}
    - {apiVersion: v1, kind: Secret, metadata: {name: "{{ roles_secret }}"}}
    - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: "{{ app }}"}}
