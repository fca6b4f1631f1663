#!/usr/bin/env bash
# Usage: scripts/test.sh [PYTEST_ARGUMENT...]
# Installs what is missing, builds, and runs the unit tests and then the end-to-end tests.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

install_test_packages
use_python_tools
build dev
cd "$PTX_ROOT"

say "Unit tests"
ctest --preset dev --parallel "$(cores)" --no-tests=error

say "End-to-end tests"
# They spend most of their time waiting, so a core can serve two.
pytest --numprocesses "$(($(cores) * 2))" --maxprocesses 8 --dist worksteal "$@"
