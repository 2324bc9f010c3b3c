#!/usr/bin/env bash
# Runs the main job on a new cluster whose cgroup gets a fraction of one CPU, so the rest of the machine
# stays idle. Everything in the cluster stalls for most of each second. The job must be slow, never wrong.
#
#   run.sh [PERCENT]    the share of one CPU, 30 by default; needs root
set -euo pipefail
cd "$(dirname "$0")/../.."
percent=${1:-30}
[[ $percent =~ ^[1-9][0-9]*$ ]] || { echo "The share must be a whole number of percent, such as 30." >&2 && exit 2; }

slipway=${SLIPWAY_BIN:-$PWD/bin}/slipway
scratch=$(mktemp -d)
export SLIPWAY_DATA_DIR=$scratch/data KUBECACHEDIR=$scratch/cache
up=("$slipway" up --offline --free-ports --data-dir "$SLIPWAY_DATA_DIR")
group=

finish() {
  "$slipway" down --purge --data-dir "$SLIPWAY_DATA_DIR" || true
  wait
  [ -z "$group" ] || rmdir "$group"
  rm -rf "$scratch"
}
trap finish EXIT

# The cluster makes its own cgroup beneath the one that it starts in.
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
  systemd-run --quiet --scope -p Delegate=yes -p "CPUQuota=$percent%" -p CPUQuotaPeriodSec=1s "${up[@]}" &
else
  group=/sys/fs/cgroup/cpu$(awk -F: '$2 ~ /(^|,)cpu(,|$)/ { print $3 }' /proc/self/cgroup)/slipway-starved-$$
  mkdir "$group"
  echo 1000000 >"$group/cpu.cfs_period_us"
  echo $((percent * 10000)) >"$group/cpu.cfs_quota_us"
  (echo "$BASHPID" >"$group/cgroup.procs" && exec "${up[@]}") &
fi
supervisor=$!

until "$slipway" status >/dev/null 2>&1; do
  kill -0 "$supervisor" 2>/dev/null || { echo "The cluster did not start." >&2 && exit 1; }
  sleep 2
done

examples/demo/run.sh

# Nothing may have failed for good on the way.
failed=$(KUBECONFIG=$SLIPWAY_DATA_DIR/kubeconfig "$slipway" get serviceinstances,servicebindings --all-namespaces \
  -o 'jsonpath={.items[*].status.conditions[?(@.type=="Failed")].message}')
[ -z "$failed" ] || { echo "$failed" >&2 && exit 1; }
echo "The main job passed on $percent% of one CPU, in $SECONDS s."
