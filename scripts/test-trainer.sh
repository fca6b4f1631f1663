#!/usr/bin/env bash
# Trains with the real Hugging Face Trainer, and with torchrun, on machines that keep dying. Needs Linux and micromamba.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

install_test_packages
use_python_tools
build dev ptx
"$PTX_ROOT/scripts/tools/torch.sh"
cd "$PTX_ROOT"
say "Real trainers"
without_network pytest tests/training "$@"
