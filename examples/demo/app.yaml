apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: guestbook}
spec:
  replicas: 1
  triggers:
  - type: ConfigChange
  - type: ImageChange
    imageChangeParams:
      automatic: true
      containerNames: [guestbook]
      from: {kind: ImageStreamTag, name: "guestbook:latest"}
  template:
    metadata: {labels: {app: guestbook}}
    spec:
      containers:
      - name: guestbook
        envFrom: [{secretRef: {name: db}}]
        readinessProbe: {httpGet: {path: /healthz, port: 8080}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata: {name: guestbook}
spec:
  selector: {app: guestbook}
  ports: [{port: 8080}]
---
apiVersion: route.openshift.io/v1
kind: Route
metadata: {name: guestbook}
spec:
  to: {kind: Service, name: guestbook}
