- import_tasks: start.yml

- name: Create the Service
  kubernetes.core.k8s: {namespace: "{{ namespace }}", template: service.yml}

- name: Hand over the address
  asb_encode_binding: {fields: "{{ address }}"}
