- name: Revoke the role, unless the database is going with its project
  when: not _apb_namespace_deleted | default(false)
  block:
  - import_tasks: find.yml

  # A server that is down drops the role when it next starts, before it takes connections.
  - name: Note the revocation
    kubernetes.core.k8s:
      namespace: "{{ namespace }}"
      definition:
        apiVersion: v1
        kind: Secret
        metadata: {name: "{{ roles_secret }}", labels: "{{ object_labels }}"}
        data: "{{ {'grant-' + role + '.sql': none, 'revoke-' + role + '.sql': none if servers else lookup('template', 'revoke.sql') | b64encode} }}"

  - import_tasks: await.yml

  - name: Check that the role cannot come back
    vars:
      configs: "{{ query('k8s', kind='DeploymentConfig', api_version='apps.openshift.io/v1', namespace=namespace, label_selector='app=' + app) }}"
      volumes: "{{ configs | selectattr('metadata.name', '==', app + '-prod') | map(attribute='spec.template.spec.volumes') | flatten }}"
    fail: {msg: "this server drops roles only while it runs; start it, or delete it with `oc delete dc/{{ app }}-prod`"}
    when: not servers and volumes and 'roles' not in volumes | map(attribute='name')

  - name: Drop the role and end its sessions
    when: servers | length > 0
    kubernetes.core.k8s_exec:
      namespace: "{{ namespace }}"
      pod: "{{ servers[0].name }}"
      command: bash -c {{ script | quote }}
    vars:
      script: |
        psql --quiet --set ON_ERROR_STOP=1 "$POSTGRESQL_DATABASE" <<'SQL'
        {{ lookup('template', 'revoke.sql') }}
        SQL
    register: ran
    failed_when: ran is failed or ran.rc != 0
