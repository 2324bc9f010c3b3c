# Gives a server that is starting the time to do so. With no pod at all there is nothing to wait for.
- name: Wait for the server to start
  when: not servers
  kubernetes.core.k8s_info:
    kind: Pod
    namespace: "{{ namespace }}"
    label_selectors: ["app={{ app }}", plan]
  register: pods
  until: pods.resources | default([]) | length == 0 or ready | length > 0
  retries: 30
  delay: 3
  ignore_errors: true

- import_tasks: find.yml
  when: not servers
