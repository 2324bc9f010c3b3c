apiVersion: image.openshift.io/v1
kind: ImageStream
metadata:
  name: postgresql
  namespace: openshift
  annotations:
    release.openshift.io/create-only: "true"
    openshift.io/display-name: PostgreSQL
spec:
  tags:
  # A reference is not imported, so nothing is fetched until someone orders it.
  - name: upstream
    reference: true
    from: {kind: DockerImage, name: "quay.io/sclorg/postgresql-16-c9s:latest"}
---
apiVersion: template.openshift.io/v1
kind: Template
metadata:
  name: postgresql-persistent
  namespace: openshift
  annotations:
    release.openshift.io/create-only: "true"
    openshift.io/display-name: PostgreSQL, from a template
    openshift.io/provider-display-name: Slipway
    description: A PostgreSQL database on a volume, with one account that all bindings share
    tags: database,postgresql
message: PostgreSQL answers at ${NAME}:5432. The account is in the Secret ${NAME}.
labels: {app: "${NAME}"}
parameters:
- {name: NAME, displayName: Name, description: "The name of the Service, the Secret and the volume", value: postgresql, required: true}
- {name: POSTGRESQL_DATABASE, displayName: Database name, value: app, required: true}
- {name: POSTGRESQL_USER, displayName: User, value: app, required: true}
- {name: POSTGRESQL_PASSWORD, displayName: Password, description: Made at random if left empty, generate: expression, from: "[a-zA-Z0-9]{24}"}
- {name: VOLUME_CAPACITY, displayName: Volume size, value: 1Gi, required: true}
- name: POSTGRESQL_VERSION
  displayName: Image tag
  description: A tag of openshift/postgresql. upstream is pulled from the internet; latest is the one that `make demo` pushes.
  value: upstream
  required: true
objects:
- apiVersion: v1
  kind: Secret
  metadata:
    name: ${NAME}
    annotations:
      template.openshift.io/expose-DB_NAME: "{.data.POSTGRESQL_DATABASE}"
      template.openshift.io/expose-DB_USER: "{.data.POSTGRESQL_USER}"
      template.openshift.io/expose-DB_PASSWORD: "{.data.POSTGRESQL_PASSWORD}"
  stringData:
    POSTGRESQL_DATABASE: ${POSTGRESQL_DATABASE}
    POSTGRESQL_USER: ${POSTGRESQL_USER}
    POSTGRESQL_PASSWORD: ${POSTGRESQL_PASSWORD}
- apiVersion: v1
  kind: Service
  metadata:
    name: ${NAME}
    annotations:
      template.openshift.io/expose-DB_HOST: "{.metadata.name}.{.metadata.namespace}.svc"
      template.openshift.io/expose-DB_PORT: "{.spec.ports[0].port}"
  spec:
    selector: {app: "${NAME}"}
    ports: [{name: postgresql, port: 5432}]
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: "${NAME}"}
  spec:
    accessModes: [ReadWriteOnce]
    resources: {requests: {storage: "${VOLUME_CAPACITY}"}}
- apiVersion: apps.openshift.io/v1
  kind: DeploymentConfig
  metadata:
    name: ${NAME}
    annotations: {template.alpha.openshift.io/wait-for-ready: "true"}
  spec:
    replicas: 1
    strategy: {type: Recreate}
    triggers:
    - type: ConfigChange
    - type: ImageChange
      imageChangeParams:
        automatic: true
        containerNames: [postgresql]
        from: {kind: ImageStreamTag, namespace: openshift, name: "postgresql:${POSTGRESQL_VERSION}"}
    template:
      metadata:
        labels: {app: "${NAME}"}
      spec:
        securityContext: {fsGroupChangePolicy: OnRootMismatch}
        containers:
        - name: postgresql
          # A second pod on the volume waits for this lock. Not every image has one of its own.
          args: [flock, --no-fork, /var/lib/pgsql/data/template.lock, run-postgresql]
          envFrom: [{secretRef: {name: "${NAME}"}}]
          ports: [{containerPort: 5432}]
          readinessProbe: {tcpSocket: {port: 5432}, periodSeconds: 1}
          volumeMounts: [{name: data, mountPath: /var/lib/pgsql/data}]
        volumes:
        - name: data
          persistentVolumeClaim: {claimName: "${NAME}"}
