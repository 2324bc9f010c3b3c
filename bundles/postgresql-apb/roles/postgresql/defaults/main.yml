postgresql_database: app
postgresql_volume_size: 1Gi

# The Service, the Secret and the volume have this name. Each plan has a
# deployment config of its own, so the old one serves until the new one has the data.
app: "postgresql-{{ (_apb_service_instance_id | hash('sha1'))[:8] }}"
plan: "{{ _apb_plan_id }}"
plans: [dev, prod]

# The second label tells the console and `slipway export` that an object is a part of a service.
id_fits_a_label: "{{ _apb_service_instance_id is match('[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?$') }}"
object_labels:
  app: "{{ app }}"
  slipway.io/service-instance: "{{ _apb_service_instance_id if id_fits_a_label else app }}"

# The metadata of the servers' pods that take connections, read anew at each use. A pod that waits
# for another to leave the volume is running, but not ready.
ready: >-
  {{ query('k8s', kind='Pod', api_version='v1', namespace=namespace, label_selector='app=' + app, field_selector='status.phase=Running')
     | selectattr('status.containerStatuses.0.ready') | map(attribute='metadata') | rejectattr('deletionTimestamp', 'defined') | list }}

# Every binding's role acts as this one, so tables outlive the binding that made them.
owner: app_owner
role: "binding_{{ (_apb_service_binding_id | hash('sha1'))[:12] }}"
# A server runs the scripts in this Secret when it starts, so a new one has the bindings' roles.
roles_secret: "{{ app }}-roles"

address:
  DB_TYPE: postgres
  DB_HOST: "{{ app }}.{{ namespace }}.svc"
  DB_PORT: "5432"
  DB_NAME: "{{ postgresql_database }}"
