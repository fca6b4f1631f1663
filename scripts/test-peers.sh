#!/usr/bin/env bash
# Usage: scripts/test-peers.sh [PYTEST_ARGUMENT...]
# Tests ptx against real mounts and stores, which come from conda-forge. It needs Linux, micromamba and /dev/fuse.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

install_test_packages
use_python_tools
install_peers
[ -n "${PTX_BINARY:-}" ] || build dev
cd "$PTX_ROOT"
without_network pytest tests/peers --numprocesses "$(cores)" "$@"
