- name: Report the start
  asb_last_operation: {description: "Starting the {{ plan }} server"}

- name: Create the server
  kubernetes.core.k8s: {namespace: "{{ namespace }}", template: server.yml}

- name: Wait for the server
  kubernetes.core.k8s_info:
    kind: Pod
    namespace: "{{ namespace }}"
    label_selectors: ["app={{ app }}", "plan={{ plan }}"]
    wait: true
    wait_condition: {type: Ready}
    wait_sleep: 1
    wait_timeout: 600
  register: started
  failed_when: started is failed or not started.resources
