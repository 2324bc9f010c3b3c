# The Service says which plan's server holds the data, even after an update that was cut short.
- name: Find the server
  vars:
    selector: "{{ lookup('k8s', kind='Service', api_version='v1', namespace=namespace, resource_name=app).spec.selector }}"
  set_fact:
    servers: >-
      {{ query('k8s', kind='Pod', api_version='v1', namespace=namespace, field_selector='status.phase=Running',
               label_selector=selector.items() | map('join', '=') | join(','))
         | rejectattr('metadata.deletionTimestamp', 'defined') | map(attribute='metadata') | list }}

- name: Check that it runs
  fail: {msg: "the database's pod is not running; see `oc get pods -l app={{ app }}`"}
  when: not servers
