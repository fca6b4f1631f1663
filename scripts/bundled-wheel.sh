#!/usr/bin/env bash
# Usage: scripts/bundled-wheel.sh FOLDER
# Builds a wheel with this Linux machine's compiler, bundles the libraries that it uses, and puts it in FOLDER.
# It suits later machines of the same kind, such as the next Colab VM. scripts/wheel.sh builds one for any machine.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

[ $# = 1 ] || die "give the folder to put the wheel in: scripts/bundled-wheel.sh FOLDER"
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

install_build_packages
use_python_environment wheel "$PTX_ROOT/scripts/wheel-requirements.txt"
say "Building the wheel, which takes some minutes"
CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(cores)} \
  pip wheel "$PTX_ROOT" --quiet --no-deps --disable-pip-version-check --wheel-dir "$stage/built"
auditwheel repair --wheel-dir "$stage/bundled" "$stage"/built/*.whl >&2

# A machine that dies in mid-copy must not leave half a wheel for the next one.
wheel=$(basename "$stage"/bundled/*.whl)
mkdir -p "$1"
cp "$stage/bundled/$wheel" "$1/$wheel.part"
mv "$1/$wheel.part" "$1/$wheel"
