# The Service says which plan's server holds the data, even after an update that was cut short.
- name: Find the server
  vars:
    serving: "{{ lookup('k8s', kind='Service', api_version='v1', namespace=namespace, resource_name=app).spec.selector.plan }}"
  set_fact:
    servers: "{{ running | selectattr('labels.plan', '==', serving | string) | list }}"

- name: Check that it runs
  fail: {msg: "the database's pod is not running; see `oc get pods -l app={{ app }}`"}
  when: not servers
