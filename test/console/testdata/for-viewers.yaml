# What gives a project the pages of a service, a failed binding and a build config.
apiVersion: servicecatalog.k8s.io/v1beta1
kind: ServiceInstance
metadata: {name: lost}
spec: {serviceClassExternalName: absent, servicePlanExternalName: absent}
---
apiVersion: servicecatalog.k8s.io/v1beta1
kind: ServiceBinding
metadata: {name: lost}
spec: {instanceRef: {name: lost}}
---
apiVersion: build.openshift.io/v1
kind: BuildConfig
metadata: {name: waiting}
spec:
  source: {dockerfile: FROM scratch}
  strategy: {dockerStrategy: {}}
  output: {to: {kind: ImageStreamTag, name: "absent:latest"}}
  triggers: [{type: ConfigChange}, {type: Generic, generic: {secret: hush}}]
