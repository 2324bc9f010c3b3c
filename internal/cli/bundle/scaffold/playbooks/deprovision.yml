- name: Deprovision
  hosts: localhost
  gather_facts: false
  tasks:
  - name: Delete the greeting
    kubernetes.core.k8s:
      state: absent
      kind: ConfigMap
      name: "greeting-{{ _apb_service_instance_id }}"
      namespace: "{{ namespace }}"
