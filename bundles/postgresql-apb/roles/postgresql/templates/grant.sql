SELECT 'CREATE ROLE {{ role }} LOGIN IN ROLE {{ owner }}' WHERE to_regrole('{{ role }}') IS NULL \gexec
ALTER ROLE {{ role }} PASSWORD '{{ password | scram }}';
ALTER ROLE {{ role }} SET role = {{ owner }};
-- A binding could otherwise set the owner's password, and outlast its unbind.
ALTER ROLE {{ owner }} NOLOGIN;
