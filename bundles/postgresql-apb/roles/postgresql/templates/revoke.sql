SELECT to_regrole('{{ role }}') IS NOT NULL AS present \gset
\if :present
ALTER ROLE {{ role }} NOLOGIN;
SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = '{{ role }}';
REASSIGN OWNED BY {{ role }} TO {{ owner }};
DROP OWNED BY {{ role }};
DROP ROLE {{ role }};
\endif
