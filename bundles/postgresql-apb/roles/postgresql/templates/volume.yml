apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: "{{ app }}"
  labels: {app: "{{ app }}"}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: "{{ postgresql_volume_size }}"}}
