{% if not query('k8s', kind='Secret', api_version='v1', namespace=namespace, field_selector='metadata.name=' + app) %}
---
apiVersion: v1
kind: Secret
metadata:
  name: "{{ app }}"
  labels: {{ object_labels | to_json }}
stringData:
  POSTGRESQL_USER: "{{ owner }}"
  POSTGRESQL_DATABASE: "{{ postgresql_database }}"
  POSTGRESQL_PASSWORD: "{{ lookup('password', '/dev/null length=32 chars=ascii_letters') }}"
  POSTGRESQL_ADMIN_PASSWORD: "{{ lookup('password', '/dev/null length=32 chars=ascii_letters,digits') }}"
{% endif %}
{% if plan == 'prod' %}
---
{{ lookup('template', 'volume.yml') }}

{% endif %}
---
apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata:
  name: "{{ app }}-{{ plan }}"
  labels: {{ object_labels | to_json }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  template:
    metadata:
      labels: {app: "{{ app }}", plan: "{{ plan }}"}
    spec:
{% if plan == 'prod' %}
{# The project's own group is the one that restricted-v2 allows, and not every constraint fills one in. #}
{% set project = lookup('k8s', kind='Namespace', api_version='v1', resource_name=namespace).metadata %}
{% set group_range = (project.annotations | default({})).get('openshift.io/sa.scc.supplemental-groups', '26') %}
      securityContext: {fsGroup: {{ group_range | regex_search('^[0-9]+') }}, fsGroupChangePolicy: OnRootMismatch}
{% endif %}
      containers:
      - name: postgresql
        # By digest: a newer PostgreSQL under the same tag could not read this data.
        image: "{{ lookup('k8s', kind='ImageStreamTag', api_version='image.openshift.io/v1', namespace='openshift', resource_name='postgresql:latest').image.dockerImageReference }}"
        envFrom: [{secretRef: {name: "{{ app }}"}}]
        ports: [{containerPort: 5432}]
        readinessProbe: {tcpSocket: {port: 5432}, periodSeconds: 1}
        volumeMounts:
        - {name: data, mountPath: /var/lib/pgsql/data}
        - {name: roles, mountPath: /opt/roles, readOnly: true}
      volumes:
      - name: roles
        secret: {secretName: "{{ roles_secret }}", optional: true}
      - name: data
{% if plan == 'prod' %}
        persistentVolumeClaim: {claimName: "{{ app }}"}
{% else %}
        emptyDir: {}
{% endif %}
