#!/usr/bin/env bash
# Trains with the real Hugging Face Trainer on a machine that keeps dying. Needs micromamba, to install PyTorch.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

install_test_packages
use_python_tools
build dev ptx
"$PTX_ROOT/scripts/tools/torch.sh"
cd "$PTX_ROOT"
say "A real Trainer"
pytest tests/training "$@"
