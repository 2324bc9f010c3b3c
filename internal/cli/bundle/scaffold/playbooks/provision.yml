- name: Provision
  hosts: localhost
  gather_facts: false
  roles: [ansibleplaybookbundle.asb-modules]
  tasks:
  - name: Report progress
    asb_last_operation:
      description: Storing the greeting

  - name: Store the greeting
    kubernetes.core.k8s:
      definition:
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: "greeting-{{ _apb_service_instance_id }}"
          namespace: "{{ namespace }}"
        data:
          greeting: "{{ greeting }}"

  - name: Say what a binding gets
    asb_encode_binding:
      fields:
        GREETING: "{{ greeting }}"
