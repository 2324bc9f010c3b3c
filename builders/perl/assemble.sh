#!/usr/bin/env bash
# Lays out the Perl builder image in the given folder.
set -euo pipefail
here=$(dirname "$0") root=$1
WITH_PERL=1 SKIP='openssl' "$here/../../hack/debian-root.sh" "$root" \
  perl starman libcgi-emulate-psgi-perl libcgi-compile-perl libdbd-pg-perl cpanminus make gzip ca-certificates
cp -r "$here/root/." "$root"
mkdir -p "$root/etc/ssl/certs" "$root/opt/app-root/src"
cat "$root"/usr/share/ca-certificates/mozilla/*.crt >"$root/etc/ssl/certs/ca-certificates.crt"
# The app's user is in group 0, whatever its number.
chmod 775 "$root/opt/app-root" "$root/opt/app-root/src"
