#!/usr/bin/env bash
# Runs a command as root, with the caller's PATH and proxy settings.
set -euo pipefail
[ "$(id -u)" != 0 ] || exec "$@"
if ! command -v sudo >/dev/null; then
  echo "This step needs root, and there is no sudo. Run it as root: $*" >&2
  exit 1
fi
kept=("PATH=$PATH:/usr/sbin:/sbin")
for name in {http,https,no}_proxy {HTTP,HTTPS,NO}_PROXY; do
  [ -z "${!name:-}" ] || kept+=("$name=${!name}")
done
exec sudo env "${kept[@]}" "$@"
