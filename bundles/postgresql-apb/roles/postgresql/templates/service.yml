apiVersion: v1
kind: Service
metadata:
  name: "{{ app }}"
  labels: {app: "{{ app }}"}
spec:
  selector: {app: "{{ app }}", plan: "{{ plan }}"}
  ports: [{name: postgresql, port: 5432}]
