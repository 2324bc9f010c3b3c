#!/usr/bin/env bash
# Unpacks packages and all that they depend on into a new folder, as the root of
# an image. It uses the host's apt sources, runs no package's scripts, and needs no root.
#
#   debian-root.sh FOLDER PACKAGE...
#
# A package that ends in ? is left out if the sources lack it. $SKIP is a pattern
# of dependencies that are not unpacked. Perl is one of those, unless $WITH_PERL is set.
set -euo pipefail
root=$1
shift
if ! command -v apt-get >/dev/null; then
  echo "These images are assembled from the packages of Debian or Ubuntu. Run 'make images' there, and copy .cache/images here." >&2
  exit 1
fi

state=$(cd "$(dirname "$0")/.." && pwd)/.cache/apt
mkdir -p "$state"/{lists,archives}/partial
: >"$state/status"
options=(-o "Dir::State::lists=$state/lists" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
  -o Dir::Cache::archives=archives -o Dir::Cache::pkgcache=pkgcache.bin -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)"
  -o Acquire::Languages=none -o APT::Install-Recommends=false)
if [ -z "$(find "$state/updated" -mmin -720 2>/dev/null)" ]; then
  apt-get -qq "${options[@]}" update
  touch "$state/updated"
fi

packages=(base-files bash coreutils dash grep libc-bin sed tar)
for package in "$@"; do
  if [[ $package != *\? ]] || apt-cache "${options[@]}" show "${package%\?}" 2>/dev/null | grep -x "Package: ${package%\?}" >/dev/null; then
    packages+=("${package%\?}")
  fi
done
perl='perl.*|libperl.*|'
[ -z "${WITH_PERL:-}" ] || perl=
needed=$(apt-get "${options[@]}" --simulate install "${packages[@]}" | awk '$1 == "Inst" { print $2 }' |
  grep -Evx "${perl}dpkg|debconf|ucf|passwd|adduser|usrmerge|${SKIP:-}")

# Older releases spread files over /bin and /usr/bin, and count on the two being one.
rm -rf "$root"
mkdir -p "$root"/usr/{bin,sbin,lib,lib64}
for folder in bin sbin lib lib64; do ln -s "usr/$folder" "$root/$folder"; done

debs=$(mktemp -d "$state/debs.XXXXXX")
trap 'rm -rf "$debs"' EXIT
echo "  downloading and unpacking $(wc -w <<<"$needed") packages"
# shellcheck disable=SC2086 # Each package is a word.
(cd "$debs" && apt-get -qq "${options[@]}" download $needed)
for deb in "$debs"/*.deb; do
  only=()
  # Of Ansible's hundred collections, bundles use two.
  [[ $deb != */ansible_* ]] || only=(--wildcards './usr/share/doc/*' '*/ansible_collections/kubernetes/*' '*/ansible_collections/community/general/*')
  dpkg-deb --fsys-tarfile "$deb" | tar -xp --no-same-owner --keep-directory-symlink -C "$root" \
    --exclude=./usr/share/{man,info,locale,lintian} --exclude=bitcode --exclude='*/general/tests' "${only[@]}"
done
find "$root/usr/share/doc" -type f ! -name copyright -delete
chmod 1777 "$root/tmp"
