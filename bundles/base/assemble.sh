#!/usr/bin/env bash
# Lays out the base image of bundles in the given folder.
set -euo pipefail
here=$(dirname "$0") root=$(realpath -m "$1")
SKIP='openssh-client' "$here/../../hack/debian-root.sh" "$root" \
  ansible python3-kubernetes python3-jmespath 'python3-jsonpatch?' ca-certificates 'kubernetes-client?' 'kubectl?'
cp -r "$here/root/." "$root"
chmod 777 "$root/opt/apb"
cat "$root"/usr/share/ca-certificates/mozilla/*.crt >"$root/etc/ssl/certs/ca-certificates.crt"

# A bundle cannot write Python's compiled files, so without these every task
# would compile Ansible anew. The image's own interpreter makes them.
echo "  compiling Python"
loader=$(find "$root/usr/lib" -name 'ld-linux*.so*' -type f -print -quit)
PYTHONHOME=$root/usr "$loader" --library-path "$(dirname "$loader")" "$root/usr/bin/python3" -s -m compileall \
  -qq --invalidation-mode unchecked-hash -s "$root" -p / -x 'ansible_test|/general/plugins/modules/|/tests?/' "$root"/usr/lib/python3*
