#!/usr/bin/env bash
# Builds the programs into bin/, and shows progress when there is much to compile.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ ! -x bin/slipway-engine ]; then
  echo "Building into bin/. The first build compiles Kubernetes, and takes about ten minutes on two cores."
fi
total=$(go list -deps ./cmd/... | wc -l)
go build -v -ldflags='-s -w' -o bin/ ./cmd/... 2>&1 | {
  compiled=0
  while IFS= read -r line; do
    if [[ $line == *[[:space:]:]* ]]; then
      echo "$line" >&2
    elif ((++compiled % 200 == 0)); then
      echo "  compiled $compiled of at most $total packages"
    fi
  done
}
