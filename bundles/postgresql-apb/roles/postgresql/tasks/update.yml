- import_tasks: require.yml

- name: Resize the volume
  kubernetes.core.k8s: {namespace: "{{ namespace }}", template: volume.yml}
  when: plan == 'prod' and servers[0].labels.plan == 'prod'

- name: Move the data
  when: servers[0].labels.plan != plan
  vars:
    psql: psql --quiet --set ON_ERROR_STOP=1
    # The old server is still behind the Service.
    old: "--host={{ app }}"
  block:
  - import_tasks: start.yml

  - name: Report the copy
    asb_last_operation: {description: "Copying the data; the database is read-only meanwhile"}

  - name: Stop writes, so that none is lost
    kubernetes.core.k8s_exec:
      namespace: "{{ namespace }}"
      pod: "{{ servers[0].name }}"
      command: >-
        {{ psql }} -c 'ALTER SYSTEM SET default_transaction_read_only = on' -c 'SELECT pg_reload_conf()'
        -c "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
    register: ran
    failed_when: ran is failed or ran.rc != 0

  # Roles that the image or an earlier attempt made are there already, so CREATE ROLE may fail.
  - name: Copy the roles and the data
    kubernetes.core.k8s_exec:
      namespace: "{{ namespace }}"
      pod: "{{ (ready | selectattr('labels.plan', '==', plan) | first).name }}"
      command: >-
        bash -ec 'set -o pipefail; export PGPASSWORD=$POSTGRESQL_ADMIN_PASSWORD;
        pg_dumpall {{ old }} --roles-only | psql --quiet 2>/dev/null;
        pg_dump {{ old }} --create --clean --if-exists "$POSTGRESQL_DATABASE" | {{ psql }} --dbname template1 >/dev/null'
    register: ran
    failed_when: ran is failed or ran.rc != 0

  - name: Switch the Service
    kubernetes.core.k8s: {namespace: "{{ namespace }}", template: service.yml}
  rescue:
  - name: Allow writes again
    kubernetes.core.k8s_exec:
      namespace: "{{ namespace }}"
      pod: "{{ servers[0].name }}"
      command: "{{ psql }} -c 'ALTER SYSTEM RESET default_transaction_read_only' -c 'SELECT pg_reload_conf()'"

  # A rollout that has failed is not tried again, so the next attempt needs a new one.
  - name: Remove the new server
    kubernetes.core.k8s:
      state: absent
      api_version: apps.openshift.io/v1
      kind: DeploymentConfig
      namespace: "{{ namespace }}"
      name: "{{ app }}-{{ plan }}"

  - name: Change the plan
    fail: {msg: "the data stays on the old server: {{ ansible_failed_result.stderr | default(ansible_failed_result.msg) }}"}

- name: Remove the other plan's server
  kubernetes.core.k8s:
    state: absent
    api_version: apps.openshift.io/v1
    kind: DeploymentConfig
    namespace: "{{ namespace }}"
    name: "{{ app }}-{{ item }}"
  loop: "{{ plans | difference([plan]) }}"
