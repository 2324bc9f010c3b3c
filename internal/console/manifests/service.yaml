# It names no type, so the one that an administrator gives it stays.
apiVersion: v1
kind: Service
metadata:
  name: console
  namespace: slipway-system
  annotations:
    slipway.internal/front: "true"
    slipway.internal/only: pods
spec:
  ports:
    - {name: https, port: 443, targetPort: console}
