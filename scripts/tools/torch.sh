#!/usr/bin/env bash
# Installs PyTorch, the trainers and other codecs into $PTX_TOOLS_DIR/torch (default build/tools/torch), unless they are there.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

prefix=$PTX_TOOLS_DIR/torch
conda_environment "$prefix" python=3.12 pytorch-cpu transformers accelerate safetensors pip
# Their dependencies are in place, and pip's own choice of PyTorch would bring gigabytes of CUDA.
# ZipNN 0.5.4 fails on import with this Python: its table of C functions has no terminator.
"$prefix/bin/python" -m pip install --quiet --no-deps --root-user-action=ignore \
  lightning==2.6.6 lightning-utilities==0.15.3 peft==0.22.0 torchmetrics==1.9.0 \
  openzl==0.3.0 pcodec==1.1.0 zipnn==0.5.3
