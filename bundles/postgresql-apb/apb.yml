version: "1.0"
name: postgresql-apb
description: A PostgreSQL database, with an account of its own for each binding
bindable: true
async: required
launch_apb_on_bind: true
tags: [database, postgresql]
metadata:
  displayName: PostgreSQL
  providerDisplayName: Slipway
  documentationUrl: https://www.postgresql.org/docs/
plans:
- name: dev
  description: Keeps its data only as long as its pod lives
  free: true
  updates_to: [prod]
  metadata: {displayName: Development}
  parameters:
  - &database
    name: postgresql_database
    title: Database name
    type: string
    default: app
    pattern: "^[a-z_][a-z0-9_]*$"
    max_length: 63
- name: prod
  description: Keeps its data on a volume
  free: true
  metadata: {displayName: Production}
  parameters:
  - *database
  - name: postgresql_volume_size
    title: Volume size
    description: It can grow later if the storage class allows that
    type: string
    default: 1Gi
    pattern: "^[1-9][0-9]*[MGT]i$"
    updatable: true
