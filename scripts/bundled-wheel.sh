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
need_python
python3 -m pip --version >/dev/null || install_packages python3-pip:
# Not in a virtual environment, which Colab's Python cannot make: it has no ensurepip.
python3 -m pip install --quiet --disable-pip-version-check --target "$stage/tools" \
  -r "$PTX_ROOT/scripts/wheel-requirements.txt"
say "Building the wheel, which takes some minutes"
CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(cores)} \
  python3 -m pip wheel "$PTX_ROOT" --quiet --no-deps --disable-pip-version-check --wheel-dir "$stage/built"
PATH=$stage/tools/bin:$PATH PYTHONPATH=$stage/tools \
  python3 -m auditwheel repair --wheel-dir "$stage/bundled" "$stage"/built/*.whl >&2

# A machine that dies in mid-copy must not leave half a wheel for the next one.
wheel=$(basename "$stage"/bundled/*.whl)
mkdir -p "$1"
cp "$stage/bundled/$wheel" "$1/$wheel.part"
mv "$1/$wheel.part" "$1/$wheel"
