#!/usr/bin/env bash
# Builds each layer as one file, as `pip install` does. It fails if two files of a layer have a private name in common.
# Warnings are errors here, so it also fails if one file's overload takes all the calls of another's.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

install_build_packages
build unity ptx || die "the wheel would not build. If two files of one layer define the same name, rename one"
