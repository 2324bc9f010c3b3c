version: "1.0"
name: BUNDLE_NAME
description: Keeps a greeting in a ConfigMap
bindable: true
async: optional
metadata:
  displayName: BUNDLE_NAME
plans:
- name: default
  description: One greeting
  free: true
  parameters:
  - name: greeting
    title: Greeting
    type: string
    default: hello
