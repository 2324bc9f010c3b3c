#!/usr/bin/env bash
# Builds the packages of each OS/ARCH into dist/. Linux gets every program, as a
# tarball and a .deb, and other systems get the client. It needs `make build` first.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022
version=$(bin/slipway version --client | awk '{ print $2 }')
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p dist
rm -f dist/slipway_* dist/slipway-*.tgz dist/SHA256SUMS

put() { install -D -m 644 "$1" "$prefix/$2"; }

# lay_out fills $prefix as /usr is filled.
lay_out() {
  local programs=./cmd/slipway
  if [ "$GOOS" = linux ]; then
    programs=./cmd/...
    put packaging/slipway.service lib/systemd/system/slipway.service
  fi
  if [ "$GOOS/$GOARCH" = "$(go env GOHOSTOS)/$(go env GOHOSTARCH)" ]; then
    # shellcheck disable=SC2046 # Each program is a word.
    install -D -t "$prefix/bin" $(go list -f '{{if eq .Name "main"}}{{.ImportPath}}{{end}}' $programs | sed 's#.*/#bin/#')
  else
    go build -ldflags='-s -w' -o "$prefix/bin/" $programs
  fi
  put <(bin/slipway completion bash) share/bash-completion/completions/slipway
  put <(bin/slipway completion zsh) share/zsh/site-functions/_slipway
  put <(bin/slipway completion fish) share/fish/vendor_completions.d/slipway.fish
  [ "$GOOS" != windows ] || put <(bin/slipway completion powershell) share/powershell/slipway.ps1
  for file in *.md LICENSE docs/*; do put "$file" "share/doc/slipway/$file"; done
  hack/licenses.sh "$prefix/share/doc/slipway/licenses" $programs
}

# deb turns $prefix into a package, by Debian's conventions.
deb() {
  local root=$stage/deb
  mkdir -p "$root/DEBIAN"
  mv "$prefix" "$root/usr"
  mv "$root"/usr/share/zsh/{site-functions,vendor-completions}
  mv "$root"/usr/share/doc/slipway/LICENSE "$root"/usr/share/doc/slipway/copyright
  ln -s copyright "$root"/usr/share/doc/slipway/LICENSE
  install -t "$root/DEBIAN" packaging/debian/{postinst,prerm}
  sed "s/@VERSION@/$version/; s/@ARCH@/$GOARCH/; s/@SIZE@/$(du -sk "$root/usr" | cut -f1)/" packaging/debian/control >"$root/DEBIAN/control"
  (cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
  dpkg-deb --root-owner-group -Zzstd -z6 --build "$root" "dist/slipway_${version}_$GOARCH.deb" >/dev/null
  rm -rf "$root"
}

for platform in "$@"; do
  export GOOS=${platform%/*} GOARCH=${platform#*/}
  name=slipway_${version}_${GOOS}_$GOARCH
  prefix=$stage/$name
  echo "Packaging $name"
  lay_out
  tar -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner -czf "dist/$name.tar.gz" "$name"
  if [ "$GOOS" = linux ] && command -v dpkg-deb >/dev/null; then
    deb
  elif [ "$GOOS" = linux ]; then
    echo "  no .deb is made, since this machine has no dpkg-deb" >&2
  fi
done
tar -C packaging/chart --sort=name --owner=0 --group=0 --numeric-owner -czf "dist/slipway-$version.tgz" slipway
install packaging/ci/slipway-ci.sh dist/
cd dist
sha256sum slipway_* slipway-*.tgz slipway-ci.sh | tee SHA256SUMS
