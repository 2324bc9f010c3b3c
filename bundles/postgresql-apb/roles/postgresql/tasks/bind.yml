# Only the password's verifier leaves this pod, so the password is in no command line and no audit log.
- name: Make a password
  set_fact:
    password: "{{ lookup('password', '/dev/null length=32 chars=ascii_letters,digits') }}"
  no_log: true

# This comes first, so a server that replaces the present one at any moment has the role.
- name: Note the role
  kubernetes.core.k8s:
    namespace: "{{ namespace }}"
    definition:
      apiVersion: v1
      kind: Secret
      metadata: {name: "{{ roles_secret }}", labels: "{{ object_labels }}"}
      data: "{{ {'grant-' + role + '.sql': lookup('template', 'grant.sql') | b64encode} }}"

- import_tasks: require.yml

- name: Create the role
  kubernetes.core.k8s_exec:
    namespace: "{{ namespace }}"
    pod: "{{ servers[0].name }}"
    command: bash -c {{ script | quote }}
  vars:
    script: |
      psql --quiet --single-transaction --set ON_ERROR_STOP=1 --file - <<'SQL'
      {{ lookup('template', 'grant.sql') }}
      SQL
  register: ran
  failed_when: ran is failed or ran.rc != 0

- name: Hand over the credentials
  asb_encode_binding:
    fields: "{{ _apb_provision_creds | combine({'DB_USER': role, 'DB_PASSWORD': password}) }}"
