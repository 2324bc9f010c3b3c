- import_tasks: find.yml

# The server makes the password, so that it is in no command line and no audit log.
# The owner may not log in: a binding could otherwise set its password, and outlast unbind.
- name: Create the role
  kubernetes.core.k8s_exec:
    namespace: "{{ namespace }}"
    pod: "{{ servers[0].name }}"
    command: bash -c {{ script | quote }}
  vars:
    script: |
      psql --quiet --tuples-only --no-align --single-transaction --set ON_ERROR_STOP=1 --file - <<'SQL'
      SELECT replace(gen_random_uuid()::text, '-', '') AS password \gset
      SELECT 'CREATE ROLE {{ role }} LOGIN IN ROLE {{ owner }}' WHERE to_regrole('{{ role }}') IS NULL \gexec
      ALTER ROLE {{ role }} PASSWORD :'password';
      ALTER ROLE {{ role }} SET role = {{ owner }};
      ALTER ROLE {{ owner }} NOLOGIN;
      \echo :password
      SQL
  register: ran
  failed_when: ran is failed or ran.rc != 0

- name: Hand over the credentials
  asb_encode_binding:
    fields: "{{ _apb_provision_creds | combine({'DB_USER': role, 'DB_PASSWORD': ran.stdout | trim}) }}"
