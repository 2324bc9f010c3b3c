- name: Revoke the role, unless the database is going with its project
  when: not _apb_namespace_deleted | default(false)
  block:
  - import_tasks: find.yml

  # A dev server whose pod was replaced has lost its roles.
  - name: Drop the role and end its sessions
    kubernetes.core.k8s_exec:
      namespace: "{{ namespace }}"
      pod: "{{ servers[0].name }}"
      command: bash -c {{ script | quote }}
    vars:
      script: |
        psql --quiet --set ON_ERROR_STOP=1 "$POSTGRESQL_DATABASE" <<'SQL'
        SELECT to_regrole('{{ role }}') IS NOT NULL AS present \gset
        \if :present
        ALTER ROLE {{ role }} NOLOGIN;
        SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = '{{ role }}';
        REASSIGN OWNED BY {{ role }} TO {{ owner }};
        DROP OWNED BY {{ role }};
        DROP ROLE {{ role }};
        \endif
        SQL
    register: ran
    failed_when: ran is failed or ran.rc != 0
