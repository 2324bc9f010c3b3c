#!/usr/bin/env bash
# The main job: a cluster, a project, a database, and an app built from source and bound to it.
# `make demo` builds what this needs. SLIPWAY_DATA_DIR and SLIPWAY_UP_FLAGS choose the cluster,
# and SLIPWAY_BIN the folder of an installed slipway.
set -euo pipefail
cd "$(dirname "$0")/../.."
export SLIPWAY_DATA_DIR=${SLIPWAY_DATA_DIR:-$HOME/.slipway}
export KUBECONFIG=$SLIPWAY_DATA_DIR/kubeconfig
bin=${SLIPWAY_BIN:-$PWD/bin}
PATH=$bin:$PATH
class=localregistry-postgresql-apb

step() { printf '\n==> [%d s] %s\n' $SECONDS "$*"; }
run() { echo "\$ $*" >&2 && "$@"; }
exists() { slipway get "$1" >/dev/null 2>&1; }

step "Starting the cluster"
# Status exits with 1 if no cluster runs, and with 2 if one runs and has a problem.
slipway status 2>/dev/null || [ $? = 2 ] || {
  as_root=()
  slipway doctor >/dev/null 2>&1 || as_root=(hack/as-root.sh)
  # shellcheck disable=SC2086 # The flags are separate words.
  "${as_root[@]}" "$bin/slipway" up --detach --data-dir "$SLIPWAY_DATA_DIR" ${SLIPWAY_UP_FLAGS:-}
}
slipway config use-context slipway >/dev/null

step "Offering a Perl builder, and PostgreSQL in the catalog"
run slipway apply -f builders/perl/stream.yaml
run slipway image push .cache/images/perl.tar openshift/perl:latest
run slipway image push .cache/images/postgresql.tar openshift/postgresql:latest
run slipway image push .cache/images/apb-base.tar openshift/apb-base:latest
run slipway bundle push bundles/postgresql-apb
for _ in $(seq 600); do
  [[ $(slipway marketplace) != *$class* ]] || break
  sleep 0.5
done
run slipway marketplace

step "Making a project, and ordering a database"
if exists project/demo; then run slipway project demo; else run slipway new-project demo; fi
exists serviceinstance/db || run slipway provision db --class $class --plan dev

step "Building the app from its source"
url=$(run slipway deploy examples/guestbook)

step "Binding the database to it"
slipway wait --for=condition=Ready --timeout=10m serviceinstance/db >/dev/null
run slipway bind db --name db --to deployment/guestbook --wait
run slipway rollout status deployment/guestbook --timeout=5m

step "The app answers through its route"
echo "\$ curl $url"
curl --silent --show-error --fail --retry 10 --noproxy '*' --connect-to "::127.0.0.1:" "$url"

printf '\nThe cluster is still running. Next:\n\n'
printf '  export KUBECONFIG=%q PATH=%q:"$%s"\n' "$KUBECONFIG" "$bin" PATH
cat <<NEXT
  curl $url
  slipway deploy examples/guestbook --watch       # then edit app.psgi
  slipway update-service db --plan prod --wait    # the rows move to a volume
  slipway down
NEXT
