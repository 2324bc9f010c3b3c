#!/usr/bin/env bash
# Runs job.sh in an emulated Debian machine that has systemd, cgroup v2 and no
# network device. `make test-guest` builds what this needs.
set -euo pipefail
cd "$(dirname "$0")/../.."
PATH=$PATH:/usr/sbin:/sbin
system=.cache/guest
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if [ ! "$system/root.img" -nt test/guest/system.sh ]; then
  hack/as-root.sh test/guest/system.sh "$system"
fi

# The second disk is the part of a checkout that the demo reads, and the package.
mkdir "$scratch/job"
cp -rL --parents test/guest/job.sh examples/demo examples/guestbook builders/perl/stream.yaml bundles/postgresql-apb hack/as-root.sh .cache/images/*.tar "$scratch/job"
cp dist/slipway_*_amd64.deb "$scratch/job"
chmod -R a+rX "$scratch/job"
mke2fs -q -t ext4 -d "$scratch/job" "$scratch/job.img" 1G >/dev/null

echo "Booting. Emulation is slow: this takes about an hour."
# The guest's clock counts instructions. On the real one, Kubernetes' timeouts and
# periodic work would meet a processor that is forty times too slow for them.
timeout 3h qemu-system-x86_64 -accel tcg -icount shift=0 -rtc clock=vm -cpu Nehalem -m 4G -nodefaults -nic none -display none -no-reboot \
  -kernel "$system/vmlinuz" -initrd "$system/initrd.img" -append 'root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off' \
  -drive "file=$system/root.img,format=raw,if=virtio,snapshot=on" -drive "file=$scratch/job.img,format=raw,if=virtio,readonly=on" \
  -device virtio-rng-pci -serial stdio </dev/null | tee "$scratch/console"
grep -q '^The guest passed' "$scratch/console"
