- name: Report the start
  asb_last_operation: {description: "Starting the {{ plan }} server"}

- name: Create the server
  kubernetes.core.k8s: {namespace: "{{ namespace }}", template: server.yml}

- name: Wait for the server
  kubernetes.core.k8s_info:
    api_version: apps.openshift.io/v1
    kind: DeploymentConfig
    namespace: "{{ namespace }}"
    name: "{{ app }}-{{ plan }}"
    wait: true
    wait_condition: {type: Available}
    wait_sleep: 1
    wait_timeout: 600
