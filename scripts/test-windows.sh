#!/usr/bin/env bash
# Usage: scripts/test-windows.sh [PYTEST_ARGUMENT...]
# Builds ptx.exe, and tests it under wine with the usual build at the other end. It needs Debian and micromamba.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

cd "$PTX_ROOT"
install_test_packages
install_packages wine: wine64:
conda_environment "$PTX_TOOLS_DIR/windows/python" --platform win-64 python=3.10
# Unpacked on Linux it has both, and wine would take this one for Lib.
rm -rf "$PTX_TOOLS_DIR/windows/python/lib"
scripts/windows.sh
use_python_tools
[ -n "${PTX_BINARY:-}" ] || build dev ptx
without_network pytest tests/windows "$@"
