#!/usr/bin/env bash
# Usage: scripts/test-windows.sh [--quick] [PYTEST_ARGUMENT...]
# Builds ptx.exe, and tests it under wine with the usual build at the other end. It needs Debian and micromamba.
# --quick builds without optimising, and leaves out the tests that are marked slow.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

cd "$PTX_ROOT"
build_flags=()
if [ "${1:-}" = --quick ]; then
  build_flags=(--quick)
  set -- -m "not slow" "${@:2}"
fi
install_test_packages
install_packages wine: wine64:
conda_environment "$PTX_TOOLS_DIR/windows/python" --platform win-64 python=3.10
scripts/windows.sh "${build_flags[@]}"
use_python_tools
[ -n "${PTX_BINARY:-}" ] || build dev ptx
without_network pytest tests/windows "$@"
