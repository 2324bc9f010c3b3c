apiVersion: v1
kind: Service
metadata:
  name: "{{ app }}"
  labels: {{ object_labels | to_json }}
spec:
  selector: {app: "{{ app }}", plan: "{{ plan }}"}
  ports: [{name: postgresql, port: 5432}]
