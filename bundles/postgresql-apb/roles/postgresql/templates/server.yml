{% if not query('k8s', kind='Secret', api_version='v1', namespace=namespace, field_selector='metadata.name=' + app) %}
---
apiVersion: v1
kind: Secret
metadata:
  name: "{{ app }}"
  labels: {app: "{{ app }}"}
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
  labels: {app: "{{ app }}"}
spec:
  replicas: 1
  strategy: {type: Recreate}
  template:
    metadata:
      labels: {app: "{{ app }}", plan: "{{ plan }}"}
    spec:
      securityContext: {fsGroup: 26, fsGroupChangePolicy: OnRootMismatch}
      containers:
      - name: postgresql
        # By digest: a newer PostgreSQL under the same tag could not read this data.
        image: "{{ lookup('k8s', kind='ImageStreamTag', api_version='image.openshift.io/v1', namespace='openshift', resource_name='postgresql:latest').image.dockerImageReference }}"
        envFrom: [{secretRef: {name: "{{ app }}"}}]
        ports: [{containerPort: 5432}]
        readinessProbe: {tcpSocket: {port: 5432}, periodSeconds: 1}
        volumeMounts: [{name: data, mountPath: /var/lib/pgsql/data}]
      volumes:
      - name: data
{% if plan == 'prod' %}
        persistentVolumeClaim: {claimName: "{{ app }}"}
{% else %}
        emptyDir: {}
{% endif %}
