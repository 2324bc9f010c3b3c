apiVersion: servicecatalog.k8s.io/v1beta1
kind: ServiceInstance
metadata: {name: accounts}
spec:
  clusterServiceClassExternalName: accounts
  clusterServicePlanExternalName: free
---
apiVersion: servicecatalog.k8s.io/v1beta1
kind: ServiceBinding
metadata: {name: accounts}
spec:
  instanceRef: {name: accounts}
