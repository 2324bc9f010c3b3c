#!/usr/bin/env bash
# Sets up a CI job's machine with a Slipway cluster. docs/ci.md lists the variables that it reads.
#
#   slipway-ci.sh up               install a release and oc, and start the cluster
#   slipway-ci.sh diagnose FILE    collect diagnostics, also of a cluster that did not start
set -euo pipefail

prefix=${SLIPWAY_PREFIX:-$HOME/.slipway-ci}
data=${SLIPWAY_DATA_DIR:-$prefix/data}
PATH=$prefix/bin:$PATH:/usr/sbin:/sbin

fail() {
  echo "slipway-ci: $*" >&2
  exit 1
}

# privileged runs a command as root if that needs no password, and otherwise as the caller.
privileged() {
  if [ "$(id -u)" != 0 ] && sudo -n true 2>/dev/null; then
    sudo -E env "PATH=$PATH" "$@"
  else
    "$@"
  fi
}

# download URL FILE SUMS fetches FILE into $downloads, and checks it against the list SUMS beside it.
download() {
  local url=$1 file=$2 sums=$3 name want
  for name in "$sums" "$file"; do
    curl --fail --silent --show-error --location --retry 3 --output "$downloads/$name" "$url/$name" || fail "cannot download $url/$name"
  done
  want=$(awk -v file="$file" '$2 == file { print $1 }' "$downloads/$sums")
  [ "$want" = "$(sha256sum <"$downloads/$file" | cut -c1-64)" ] || fail "$file does not have the checksum that $sums gives it"
}

install_slipway() {
  local version=${SLIPWAY_VERSION:-} arch file
  [ -n "$version" ] || fail "set SLIPWAY_VERSION to a release, such as 0.2.0"
  version=${version#v}
  case $(uname -sm) in
    "Linux x86_64") arch=amd64 ;;
    "Linux aarch64") arch=arm64 ;;
    *) fail "the cluster runs on Linux for amd64 and arm64, and this is $(uname -sm)" ;;
  esac

  file=slipway_${version}_linux_$arch.tar.gz
  download "${SLIPWAY_DOWNLOAD_URL:-https://github.com/slipway-project/slipway/releases/download/v$version}" "$file" SHA256SUMS
  tar -xzf "$downloads/$file" -C "$prefix" --strip-components=1
}

install_oc() {
  local url=${OC_DOWNLOAD_URL:-https://mirror.openshift.com/pub/openshift-v4/$(uname -m)/clients/ocp/4.20.0}
  local file=openshift-client-linux-${url##*/}.tar.gz
  ! command -v oc >/dev/null || return 0
  download "$url" "$file" sha256sum.txt
  tar -xzf "$downloads/$file" -C "$prefix/bin" oc
}

# Without apt, `slipway up` names what is missing.
install_packages() {
  local missing=()
  command -v runc >/dev/null || missing+=(runc)
  command -v nft >/dev/null || missing+=(nftables)
  if [ ${#missing[@]} -gt 0 ] && command -v apt-get >/dev/null; then
    privileged apt-get update -qq
    privileged env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
  fi
}

# publish tells the job's later steps where everything is.
publish() {
  # shellcheck disable=SC2016 # $PATH is for the shell that reads the file.
  printf 'export PATH=%q:"$PATH" SLIPWAY_DATA_DIR=%q KUBECONFIG=%q\n' "$prefix/bin" "$data" "$data/kubeconfig" >"$prefix/env"
  [ -n "${GITHUB_ENV:-}" ] || return 0
  echo "$prefix/bin" >>"$GITHUB_PATH"
  printf 'SLIPWAY_DATA_DIR=%s\nKUBECONFIG=%s\n' "$data" "$data/kubeconfig" >>"$GITHUB_ENV"
  echo "kubeconfig=$data/kubeconfig" >>"$GITHUB_OUTPUT"
}

up() {
  local flags
  read -r -d '' -a flags <<<"${SLIPWAY_UP_FLAGS:-}" || true
  [ -z "${SLIPWAY_IMAGE_CACHE:-}" ] || flags+=(--image-cache "$SLIPWAY_IMAGE_CACHE")

  mkdir -p "$prefix"
  downloads=$(mktemp -d)
  trap 'rm -rf "$downloads"' EXIT
  install_slipway
  install_oc
  install_packages
  publish
  privileged "$prefix/bin/slipway" up --detach --data-dir "$data" --timeout "${SLIPWAY_TIMEOUT:-5m}" "${flags[@]}"
}

diagnose() {
  if [ ! -e "$data/slipway.json" ]; then
    echo "No cluster was started, so there is nothing to collect."
    return
  fi
  privileged "$prefix/bin/slipway" diagnose "$1" --data-dir "$data"
}

case ${1:-}:$# in
  up:1) up ;;
  diagnose:2) diagnose "$2" ;;
  *) fail "usage: slipway-ci.sh up | diagnose FILE" ;;
esac
