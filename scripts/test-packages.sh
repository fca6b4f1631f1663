#!/usr/bin/env bash
# Usage: scripts/test-packages.sh [PYTEST_ARGUMENT...]
# Tests what scripts/wheel.sh has built, in a bare root, and `pip install` from this repository's git URL. Linux only.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

cd "$PTX_ROOT"
compgen -G 'dist/*linux*.whl' >/dev/null || die "dist/ has no wheel. Run scripts/wheel.sh first"
install_test_packages
install_packages bubblewrap: busybox-static: git: openssl:
conda_environment "$PTX_TOOLS_DIR/oldest-python" python=3.10 pip
conda_environment "$PTX_TOOLS_DIR/colab-python" python=3.13 pip ipython
rm -rf "$PTX_TOOLS_DIR/colab-python/lib/python3.13/ensurepip"
use_python_tools
export PTX_BINARY=build/self-contained/cli/ptx
pytest -rP tests/packaging/test_{wheel,git_install,colab_install}.py "$@"
say "The container image"
scripts/container.sh
need_program ip iproute2:
# The image's user needs an ID that a user namespace would lack.
as_root unshare --net sh -c 'ip link set lo up && exec "$@"' sh \
  env "PTX_BINARY=$PTX_BINARY" "$(command -v pytest)" tests/packaging/test_container.py
say "End-to-end tests of what its later CLI11, libcurl and libarchive could change"
pytest --numprocesses "$(cores)" tests/e2e/test_{errors,extract,extract_formats,filters,https,manual}.py
