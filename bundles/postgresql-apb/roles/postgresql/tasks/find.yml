# The Service says which plan's server holds the data, even after an update that was cut short.
# Without the Service it is the one on the volume, if there is one.
- name: Find the server
  vars:
    services: "{{ query('k8s', kind='Service', api_version='v1', namespace=namespace, field_selector='metadata.name=' + app) }}"
    found: "{{ ready | sort(attribute='labels.plan', reverse=true) }}"
    serving: "{{ services | map(attribute='spec.selector.plan') | list or plans }}"
  set_fact:
    servers: "{{ found | selectattr('labels.plan', 'in', serving) | list }}"
