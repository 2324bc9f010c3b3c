#!/usr/bin/env bash
# Installs the host packages that are missing. The arguments name what they are for: run, test, race, bench, guest.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
as_root=$(dirname "$0")/as-root.sh

missing=()
need() { command -v "$1" >/dev/null || missing+=("$2"); }
for purpose in "$@"; do
  case $purpose in
    run)
      need runc runc
      need nft nftables
      need curl curl
      ;;
    test)
      need skopeo skopeo
      need chromium chromium
      need certutil libnss3-tools
      need openssl openssl
      need update-ca-certificates ca-certificates
      need git git
      need newuidmap uidmap
      need setpriv util-linux
      # Test images hold busybox and nothing else, so it must need no library.
      if ! command -v busybox >/dev/null || ldd "$(command -v busybox)" >/dev/null 2>&1; then
        missing+=(busybox-static)
      fi
      ;;
    race)
      need gcc gcc
      [ -e /usr/include/stdlib.h ] || missing+=(libc6-dev)
      ;;
    bench)
      need haproxy haproxy
      need wrk wrk
      need /usr/lib/podman/netavark netavark # buildah does not start without it.
      ;;
    guest)
      need qemu-system-x86_64 qemu-system-x86
      need mmdebstrap mmdebstrap
      need mke2fs e2fsprogs
      need systemctl systemd
      ;;
    *) echo "unknown purpose: $purpose" >&2 && exit 2 ;;
  esac
done
[ ${#missing[@]} -gt 0 ] || exit 0

if ! command -v apt-get >/dev/null; then
  echo "Install these packages (Debian's names), and run this again: ${missing[*]}" >&2
  exit 1
fi
echo "Installing with apt-get: ${missing[*]}"
"$as_root" apt-get update -qq
"$as_root" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
