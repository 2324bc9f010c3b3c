#!/usr/bin/env bash
# What a user does on a machine with systemd and cgroup v2. It runs in the guest, as an ordinary account with sudo.
set -euo pipefail
export SLIPWAY_BIN=/usr/bin SLIPWAY_UP_FLAGS=--offline KUBECONFIG=$HOME/.slipway/kubeconfig

step() { printf '\n### %s (at %d s)\n' "$*" $SECONDS; }
expect() { [[ $1 == *"$2"* ]] || { echo "got '$1', want '$2'" && false; }; }
leftovers() {
  ps -e -o comm= | sed -n '/^slipway\|^containerd\|^postgres\|^starman/p'
  find /sys/fs/cgroup -name 'slipway-*'
}
nothing_is_left() {
  sleep 3 # systemd removes an empty scope in its own time.
  expect "left: $(leftovers)." "left: ."
}
explain() {
  slipway get pods,events -A || true
  sudo sh -c 'tail -n 8 /home/dev/.slipway/logs/*.log /var/lib/slipway/logs/*.log; journalctl -n 20 --no-pager -u slipway' | cut -c1-300
}
trap '[ $? = 0 ] || explain' EXIT

step "The machine: $(uname -r)"
expect "$(stat -fc %T /sys/fs/cgroup)" cgroup2fs
expect "links: $(ls /sys/class/net)." "links: lo."

step "Installing the package"
sudo dpkg --force-unsafe-io -i slipway_*.deb | tail -n 1

limits_hold() {
  step "A container's limits are its cgroup's"
  slipway apply -f - <<POD
apiVersion: v1
kind: Pod
metadata: {name: limited}
spec:
  restartPolicy: Never
  containers:
  - name: limited
    image: image-registry.openshift-image-registry.svc:5000/openshift/postgresql:latest
    command: [cat, /sys/fs/cgroup/memory.max, /sys/fs/cgroup/cpu.max]
    resources: {limits: {memory: 64Mi, cpu: 500m}}
POD
  slipway wait --for=jsonpath='{.status.phase}'=Succeeded --timeout=10m pod/limited
  expect "$(slipway logs limited)" $'67108864\n50000 100000'
}

step "Following the doctor's advice"
expect "$(slipway doctor || true)" "sudo loginctl enable-linger dev"
for _ in $(seq 60); do
  advice=$(slipway doctor) && break
  sed -n 's/^  //p' <<<"$advice" | bash -ex
  sleep 1 # The user's systemd starts in its own time.
done
slipway doctor

step "The main job, without root"
slipway up --detach --offline
expect "$(ps -o cgroup:200= -p "$(slipway status -o yaml | sed -n 's/^pid: //p')")" "/user@$UID.service/"
examples/demo/run.sh
limits_hold
slipway down
slipway down --purge
nothing_is_left
test ! -e ~/.slipway

step "The main job, through sudo"
sudo slipway up --detach --offline
examples/demo/run.sh
limits_hold

step "Stopping, with no sudo"
expect "$(leftovers)" starman
expect "$(leftovers)" .scope
slipway down
nothing_is_left

step "The same data, as a service"
sudo mv ~/.slipway /var/lib/slipway
echo SLIPWAY_UP_FLAGS=--offline | sudo tee /etc/default/slipway
sudo systemctl start slipway
sudo slipway status --data-dir /var/lib/slipway || [ $? = 2 ]
expect "$(curl --silent --fail --retry 120 --retry-delay 5 --retry-all-errors http://guestbook-demo.apps.localhost:8080/)" visit

step "Removing the package stops the service, and keeps the data"
sudo dpkg --purge slipway
nothing_is_left
sudo test -d /var/lib/slipway/etcd

echo "The guest passed in $SECONDS s."
