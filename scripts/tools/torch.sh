#!/usr/bin/env bash
# Installs PyTorch, the trainers and ZipNN into $PTX_TOOLS_DIR/torch (default build/tools/torch), unless they are there.
set -euo pipefail

prefix="${PTX_TOOLS_DIR:-$(cd "$(dirname "$0")/../.." && pwd)/build/tools}/torch"
[[ -e "$prefix/.complete2" ]] && exit 0
if ! command -v micromamba >/dev/null; then
  echo "micromamba is not on PATH. Install it (https://mamba.readthedocs.io), then run this again." >&2
  exit 1
fi

rm -rf "$prefix"
micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge \
  python=3.12 pytorch-cpu transformers accelerate safetensors pytest pip
# Their dependencies are in place, and pip's own choice of PyTorch would bring gigabytes of CUDA.
# ZipNN 0.5.4 fails on import with this Python: its table of C functions has no terminator.
"$prefix/bin/python" -m pip install --quiet --no-deps zipnn==0.5.3 lightning==2.6.6 lightning-utilities==0.15.3 \
  torchmetrics==1.9.0 peft==0.22.0
touch "$prefix/.complete2"
