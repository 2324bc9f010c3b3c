postgresql_database: app
postgresql_volume_size: 1Gi

# The Service, the Secret and the volume have this name. Each plan has a
# deployment config of its own, so the old one serves until the new one has the data.
app: "postgresql-{{ (_apb_service_instance_id | hash('sha1'))[:8] }}"
plan: "{{ _apb_plan_id }}"
plans: [dev, prod]

# Every binding's role acts as this one, so tables outlive the binding that made them.
owner: app_owner
role: "binding_{{ (_apb_service_binding_id | hash('sha1'))[:12] }}"

address:
  DB_TYPE: postgres
  DB_HOST: "{{ app }}.{{ namespace }}.svc"
  DB_PORT: "5432"
  DB_NAME: "{{ postgresql_database }}"
