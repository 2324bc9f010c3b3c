apiVersion: v2
name: slipway
description: OpenShift's developer platform on unmodified Kubernetes
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.34.0-0"
