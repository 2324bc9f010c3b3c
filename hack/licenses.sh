#!/usr/bin/env bash
# Copies into a folder the licences and notices of all that is linked into the named packages.
#
#   licenses.sh FOLDER PACKAGE...
set -euo pipefail
folder=$1
shift

copy() {
  mkdir -p "$folder/$1"
  find "$2" -maxdepth 1 -type f -regextype posix-extended -iregex '.*/((un)?licen[cs]e|copying|notice|patents)[^/]*' \
    ! -name '*.go' -exec install -m 644 -t "$folder/$1" {} +
  if [ -z "$(ls "$folder/$1")" ]; then
    echo "$1 has no licence file, so it cannot be shipped" >&2
    exit 1
  fi
}

# Some distributions keep Go's licence away from its root.
goroot=$(go env GOROOT)
[ -f "$goroot/LICENSE" ] || goroot=$(go list -m -f '{{.Dir}}' golang.org/x/sys)
copy go "$goroot"
go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}' "$@" | sort -u |
  while read -r module dir; do copy "$module" "$dir"; done

# The console's scripts are embedded in every slipway.
for dir in "$(dirname "$0")"/../internal/console/assets/third_party/*/; do copy "npm/$(basename "$dir")" "$dir"; done
