#!/usr/bin/env bash
# Installs Keras, JAX and Orbax into $PTX_TOOLS_DIR/jax, on top of what torch.sh installs, unless they are there.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

"$PTX_ROOT/scripts/tools/torch.sh"
prefix=$PTX_TOOLS_DIR/jax
"$PTX_TOOLS_DIR/torch/bin/python" -m venv --system-site-packages --without-pip "$prefix"
"$prefix/bin/python" -m pip install --quiet --constraint "$PTX_ROOT/tests/writers/requirements.txt" \
  jax keras orbax-checkpoint
