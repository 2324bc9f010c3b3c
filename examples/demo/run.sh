#!/usr/bin/env bash
# The main job: a cluster, a project, a service, and an app bound to it. `make demo`
# builds what this needs. SLIPWAY_DATA_DIR and SLIPWAY_UP_FLAGS choose the cluster.
set -euo pipefail
cd "$(dirname "$0")/../.."
export SLIPWAY_DATA_DIR=${SLIPWAY_DATA_DIR:-$HOME/.slipway}
export KUBECONFIG=$SLIPWAY_DATA_DIR/kubeconfig

step() { printf '\n==> %s\n' "$*"; }
run() { echo "\$ $*" && "$@"; }

step "Starting the cluster"
if ! bin/slipway status 2>/dev/null; then
  # shellcheck disable=SC2086 # The flags are separate words.
  hack/as-root.sh bin/slipway up --detach --data-dir "$SLIPWAY_DATA_DIR" ${SLIPWAY_UP_FLAGS:-}
fi
run bin/slipway image load .cache/demo/broker.tar
run bin/slipway image load .cache/demo/hello.tar

step "Making a project"
oc project demo 2>/dev/null || run oc new-project demo | sed -n 1,2p

step "Ordering a service, and binding it"
run oc apply -f examples/demo/broker.yaml -f examples/demo/service.yaml
run oc wait --for=condition=Ready --timeout=5m servicebinding/accounts

step "Rolling out the app"
run oc apply -f examples/demo/app.yaml
run oc rollout status dc/hello --timeout=5m

step "The app answers"
run oc get --raw /api/v1/namespaces/demo/services/hello:8080/proxy/

cat <<NEXT

The cluster is still running. Next:

  export KUBECONFIG=$KUBECONFIG PATH=\$PATH:$PWD/bin:$PWD/.cache/tools/bin
  oc get all
  oc set env dc/hello GREETING=hi && oc rollout status dc/hello
  slipway down
NEXT
