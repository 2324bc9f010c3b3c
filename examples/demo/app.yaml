apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: hello}
spec:
  replicas: 1
  template:
    metadata: {labels: {app: hello}}
    spec:
      containers:
      - name: hello
        image: localhost/demo/hello:1
        envFrom: [{secretRef: {name: accounts}}]
        readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata: {name: hello}
spec:
  selector: {app: hello}
  ports: [{port: 8080}]
