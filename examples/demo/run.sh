#!/usr/bin/env bash
# The main job: a cluster, a project, a database, and an app bound to it. `make demo`
# builds what this needs. SLIPWAY_DATA_DIR and SLIPWAY_UP_FLAGS choose the cluster,
# and SLIPWAY_BIN the folder of an installed slipway.
set -euo pipefail
cd "$(dirname "$0")/../.."
export SLIPWAY_DATA_DIR=${SLIPWAY_DATA_DIR:-$HOME/.slipway}
export KUBECONFIG=$SLIPWAY_DATA_DIR/kubeconfig
bin=${SLIPWAY_BIN:-$PWD/bin}
PATH=$bin:$PATH
class=localregistry-postgresql-apb

step() { printf '\n==> %s\n' "$*"; }
run() { echo "\$ $*" && "$@"; }
exists() { slipway get "$1" >/dev/null 2>&1; }

step "Starting the cluster"
if ! slipway status 2>/dev/null; then
  # shellcheck disable=SC2086 # The flags are separate words.
  hack/as-root.sh "$bin/slipway" up --detach --data-dir "$SLIPWAY_DATA_DIR" ${SLIPWAY_UP_FLAGS:-}
fi
slipway config use-context slipway >/dev/null

step "Offering PostgreSQL in the catalog"
run slipway image push .cache/images/postgresql.tar openshift/postgresql:latest
run slipway image push .cache/images/apb-base.tar openshift/apb-base:latest
run slipway bundle push bundles/postgresql-apb
for _ in $(seq 600); do
  [[ $(slipway marketplace) != *$class* ]] || break
  sleep 0.5
done
run slipway marketplace

step "Making a project"
if exists project/demo; then run slipway project demo; else run slipway new-project demo; fi

step "Ordering a database, and binding it"
exists serviceinstance/db || run slipway provision db --class $class --plan dev --wait
exists servicebinding/db || run slipway bind db --wait
slipway wait --for=condition=Ready --timeout=10m servicebinding/db >/dev/null

step "Rolling out the app"
run slipway image push .cache/images/guestbook.tar demo/guestbook:latest
run slipway apply -f examples/demo/app.yaml
run slipway rollout status dc/guestbook --timeout=5m

step "The app answers through its route"
router=$(slipway status | awk '$1 == "Router" { print $2 }')
url=http://$(slipway get route/guestbook -o 'jsonpath={.spec.host}'):${router##*:}/
echo "\$ curl $url"
curl --silent --show-error --fail --retry 10 --noproxy '*' --connect-to "::$router" "$url"

cat <<NEXT

The cluster is still running. Next:

  export KUBECONFIG=$KUBECONFIG PATH=$bin:\$PATH
  curl $url
  slipway get all
  slipway update-service db --plan prod --wait    # the rows move to a volume
  slipway down
NEXT
