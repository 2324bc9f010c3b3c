postgresql_database: app
postgresql_volume_size: 1Gi

# The Service, the Secret and the volume have this name. Each plan has a
# deployment config of its own, so the old one serves until the new one has the data.
app: "postgresql-{{ (_apb_service_instance_id | hash('sha1'))[:8] }}"
plan: "{{ _apb_plan_id }}"
plans: [dev, prod]

# The metadata of the servers' pods, read anew at each use.
running: >-
  {{ query('k8s', kind='Pod', api_version='v1', namespace=namespace, label_selector='app=' + app, field_selector='status.phase=Running')
     | map(attribute='metadata') | rejectattr('deletionTimestamp', 'defined') | list }}

# Every binding's role acts as this one, so tables outlive the binding that made them.
owner: app_owner
role: "binding_{{ (_apb_service_binding_id | hash('sha1'))[:12] }}"

address:
  DB_TYPE: postgres
  DB_HOST: "{{ app }}.{{ namespace }}.svc"
  DB_PORT: "5432"
  DB_NAME: "{{ postgresql_database }}"
