apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: "{{ app }}"
  labels: {{ object_labels | to_json }}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: "{{ postgresql_volume_size }}"}}
