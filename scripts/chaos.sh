#!/usr/bin/env bash
# Usage: scripts/chaos.sh [--runs N] [--first-seed N] [--only-stores] [--jobs N]
# Plays seeded transfers with random faults and kills. With PTX_BINARY set, it builds nothing.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

install_test_packages
use_python_tools
[ -n "${PTX_BINARY:-}" ] || build dev
cd "$PTX_ROOT"
exec python3 -m tests.chaos "$@"
