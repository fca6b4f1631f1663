#!/usr/bin/env bash
# Records what real trainers write, into tests/writers/recordings. Linux only.
# Usage: scripts/record-writers.sh [WRITER...]    The default is every writer in tests/writers/train.py.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

install_writers() {
  local pip=("$prefix/bin/python" -m pip install --quiet --no-compile)
  "$PTX_TOOLS_DIR/torch/bin/python" -m venv --system-site-packages --without-pip "$prefix"
  "${pip[@]}" -r "$PTX_ROOT/tests/writers/requirements.txt"
  # These ask for torchvision or OpenCV, and PyPI's torchvision needs CUDA.
  "${pip[@]}" --no-deps mmengine==0.10.7 timm==1.0.32 ultralytics==8.4.190 ultralytics-thop==2.2.3
  "${pip[@]}" --no-deps --no-build-isolation deepspeed==0.20.4
  conda_environment "$prefix/vision" --no-deps 'torchvision=0.28.*=cpu_py312*'
  cp -R "$prefix"/vision/lib/python3.12/site-packages/torchvision* "$prefix/lib/python3.12/site-packages"
  cp "$PTX_ROOT/tests/writers/requirements.txt" "$prefix"
}

need_program strace strace:
"$PTX_ROOT/scripts/tools/torch.sh"
prefix=$PTX_TOOLS_DIR/writers
cmp -s "$PTX_ROOT/tests/writers/requirements.txt" "$prefix/requirements.txt" || install_writers

# Trainers put absolute paths into their files. In a private /mnt, those say nothing about the machine.
# shellcheck disable=SC2016  # The inner shell expands it.
without_network sh -c 'mount -t tmpfs none /mnt && cd /mnt && exec "$@"' sh \
  env -i PATH="$prefix/bin:/usr/bin:/bin" PYTHONPATH="$PTX_ROOT" HOME=/mnt/home USER=user OMP_NUM_THREADS=1 \
  KERAS_BACKEND=torch JAX_PLATFORMS=cpu DS_ACCELERATOR=cpu \
  HF_HUB_OFFLINE=1 HF_HUB_DISABLE_TELEMETRY=1 YOLO_OFFLINE=true YOLO_AUTOINSTALL=false \
  python -m tests.writers.record "$@"
