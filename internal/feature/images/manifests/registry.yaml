apiVersion: v1
kind: Namespace
metadata:
  name: openshift-image-registry
---
apiVersion: v1
kind: Service
metadata:
  name: image-registry
  namespace: openshift-image-registry
  annotations: {slipway.internal/front: "true"}
spec:
  ports: [{name: registry, port: 5000, targetPort: registry}]
---
# The registry's name in OpenShift 3, which many manifests still use.
apiVersion: v1
kind: Service
metadata:
  name: docker-registry
  namespace: default
  annotations: {slipway.internal/front: "true"}
spec:
  ports: [{name: registry, port: 5000, targetPort: registry}]
