#!/usr/bin/env bash
# Usage: scripts/container.sh
# Puts the self-contained program into a container image, dist/ptx-image.tar. It runs on Debian or Ubuntu.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

cd "$PTX_ROOT"
scripts/wheel.sh
install_packages buildah: ca-certificates:
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
root=$stage/root

cmake --install build/self-contained --component program --prefix "$root/usr" >/dev/null
rm -r "$root"/usr/{bin/ptx-transfer,share/{bash-completion,man,zsh}}
# A static glibc of the program's age could not look up host names. Since 2.34, the shared one needs no plug-in for that.
ldd "$root/usr/bin/ptx" | grep -o '/[^ ]*' | xargs cp --parents --dereference --target-directory "$root"
cp /usr/share/doc/libc6/copyright "$root/usr/share/doc/ptx/third-party/glibc.txt"
# Mozilla's roots, without those that this machine's owner has added.
mkdir -p "$root/etc/ssl/certs"
cat /usr/share/ca-certificates/mozilla/*.crt >"$root/etc/ssl/certs/ca-certificates.crt"
chmod -R a+rX "$root"
mkdir -m 1777 "$root"/{data,tmp}

mkdir -p dist
rm -f dist/ptx-image.tar
buildah --storage-driver vfs --root "$stage/storage" --runroot "$stage/run" build --quiet --isolation chroot \
  --file packaging/Containerfile --tag "docker-archive:$PTX_ROOT/dist/ptx-image.tar:localhost/ptx:latest" "$root" >&2
ls -lh dist/ptx-image.tar
