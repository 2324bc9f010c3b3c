#!/usr/bin/env bash
# Puts the named tools in .cache/tools/bin, from conda-forge. It needs no root.
set -euo pipefail
tools=$(cd "$(dirname "$0")/.." && pwd)/.cache/tools
PATH=$PATH:$tools/bin
mkdir -p "$tools/bin"

declare -A packages=(
  [oc]=openshift-cli=4.20
  [kube-apiserver]=kubernetes-server=1.34
  [kube-controller-manager]=kubernetes-server=1.34
  [helm]=kubernetes-helm=4
  [buildah]=buildah
  [actionlint]=actionlint
  [shellcheck]=shellcheck
  [golangci-lint]=golangci-lint=2.12
)

fetch_micromamba() {
  local platform=linux-64 url
  [ "$(uname -m)" != aarch64 ] || platform=linux-aarch64
  url=${MICROMAMBA_RELEASE:-https://github.com/mamba-org/micromamba-releases/releases/latest/download}/micromamba-$platform
  echo "Downloading micromamba, which installs the test tools, from $url"
  curl -fsSL -o "$tools/micromamba" "$url"
  echo "$(curl -fsSL "$url.sha256" | cut -c1-64)  $tools/micromamba" | sha256sum --check --quiet
  chmod +x "$tools/micromamba"
  mv "$tools/micromamba" "$tools/bin/"
}

for tool in "$@"; do
  package=${packages[$tool]}
  prefix=$tools/${package//=/-}
  if [ ! -x "$prefix/bin/$tool" ]; then
    command -v micromamba >/dev/null || fetch_micromamba
    echo "Installing $package from conda-forge into .cache/tools"
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$package"
  fi
  ln -sf "$prefix/bin/$tool" "$tools/bin/"
done
