#!/usr/bin/env bash
# Runs the main job from each way of getting Slipway, outside the checkout. It needs `make images dist` first.
# The arguments choose among: tarball deb go-install clone. Nothing is installed on this machine.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD
name=slipway_$(bin/slipway version --client | awk '{ print $2 }')
arch=$(go env GOHOSTARCH)
scratch=$(mktemp -d)
export SLIPWAY_DATA_DIR=$scratch/data SLIPWAY_UP_FLAGS="--offline --free-ports" KUBECACHEDIR=$scratch/cache CGO_ENABLED=0

purge() { "$checkout/hack/as-root.sh" "$checkout/bin/slipway" down --purge --data-dir "$SLIPWAY_DATA_DIR" >/dev/null; }
trap 'purge; rm -rf "$scratch"' EXIT

# Each of these leaves in $bin the folder of the programs that it got.
get_tarball() {
  (cd dist && sha256sum --check --quiet SHA256SUMS)
  tar -xzf "dist/${name}_linux_$arch.tar.gz" -C "$prefix" --strip-components=1
  bin=$prefix/bin
}

get_deb() {
  dpkg-deb --extract "dist/${name}_$arch.deb" "$prefix"
  bin=$prefix/usr/bin
}

get_go-install() {
  GOBIN=$prefix go install ./cmd/...
  bin=$prefix
}

# A clone has only what is committed. It borrows the images, which take minutes to assemble.
get_clone() {
  git clone --quiet "file://$checkout" "$prefix"
  make --no-print-directory -C "$prefix" build
  mkdir "$prefix/.cache"
  ln -s "$checkout/.cache/images" "$prefix/.cache/"
  bin=$prefix/bin
  demo=$prefix/examples/demo/run.sh
}

[ $# -gt 0 ] || set -- tarball deb go-install clone
for way in "$@"; do
  declare -F "get_$way" >/dev/null || { echo "unknown way: $way" >&2 && exit 2; }
  echo "==> The main job, from: $way"
  prefix=$scratch/$way demo=$checkout/examples/demo/run.sh began=$SECONDS
  mkdir "$prefix"
  "get_$way"
  for program in cmd/*/; do test -x "$bin/$(basename "$program")" || { echo "$way lacks $program" >&2 && exit 1; }; done

  if ! (cd "$scratch" && SLIPWAY_BIN=$bin "$demo") >"$scratch/log" 2>&1 || ! grep 'visit 1 at' "$scratch/log"; then
    cat "$scratch/log" >&2
    exit 1
  fi
  purge
  rm -rf "$prefix"
  echo "$way passed in $((SECONDS - began)) s"
done
