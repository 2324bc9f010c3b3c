#!/usr/bin/env bash
# Lays out the PostgreSQL image in the given folder.
set -euo pipefail
here=$(dirname "$0") root=$1
# LLVM serves only the query compiler, which is switched off.
SKIP='libllvm.*|libz3.*|locales|postgresql-(client-)?common' "$here/../../hack/debian-root.sh" "$root" postgresql util-linux libnss-wrapper
cp -r "$here/root/." "$root"
ln -sr "$root"/usr/lib/postgresql/*/bin/* "$root/usr/local/bin/"
mkdir -p "$root/var/lib/pgsql/data" "$root/run/postgresql"
rm -rf "$root/var/run" && ln -s ../run "$root/var/run"
chmod 777 "$root/var/lib/pgsql" "$root/var/lib/pgsql/data" "$root/run/postgresql"
