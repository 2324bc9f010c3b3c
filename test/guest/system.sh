#!/usr/bin/env bash
# Writes a Debian system's disk, kernel and initial RAM disk into a folder. At
# boot the system runs the job on its second disk, and then powers off. It needs root.
set -euo pipefail
out=$1
root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT

echo "Installing Debian into a disk image"
mmdebstrap --quiet --variant=apt --architectures=amd64 \
  --include=linux-image-cloud-amd64,systemd-sysv,dbus,dbus-user-session,libpam-systemd,uidmap,udev,sudo,curl,procps,ca-certificates,nftables,runc bookworm "$root"
chmod 755 "$root"
echo guest >"$root/etc/hostname"
echo '127.0.0.1 localhost guest' >"$root/etc/hosts"
: >"$root/etc/resolv.conf"
echo '/dev/vdb /mnt ext4 ro,x-systemd.device-timeout=10min' >"$root/etc/fstab"
useradd --prefix "$root" --create-home --shell /bin/bash dev
echo 'dev ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/dev"
cat >"$root/etc/systemd/system/job.service" <<UNIT
[Unit]
After=dbus.service
RequiresMountsFor=/mnt
SuccessAction=poweroff
FailureAction=poweroff

[Service]
User=dev
WorkingDirectory=/mnt
ExecStart=/mnt/test/guest/job.sh
StandardOutput=tty
TTYPath=/dev/ttyS0

[Install]
WantedBy=multi-user.target
UNIT
systemctl --quiet --root "$root" enable job.service
systemctl --quiet --root "$root" mask serial-getty@ttyS0.service

mkdir -p "$out"
install -m 644 "$root"/boot/vmlinuz-* "$out/vmlinuz"
install -m 644 "$root"/boot/initrd.img-* "$out/initrd.img"
rm -f "$out/root.img"
mke2fs -q -t ext4 -d "$root" "$out/root.img" 8G >/dev/null
chown -R "${SUDO_UID:-0}" "$out"
