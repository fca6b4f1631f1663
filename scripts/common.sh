# shellcheck shell=bash
# What the other scripts share. They run on macOS too, so they keep to bash 3.2.

PTX_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export PTX_TOOLS_DIR=${PTX_TOOLS_DIR:-$PTX_ROOT/build/tools}

# What a build needs, and what the tests add, as APT_NAME:HOMEBREW_NAME. An empty name means the system has it.
BUILD_PACKAGES=(g++: cmake:cmake ninja-build:ninja pkg-config:pkgconf ca-certificates: libcurl4-openssl-dev:
  libssl-dev:openssl@3 libxxhash-dev:xxhash libcli11-dev:cli11 libzstd-dev:zstd zlib1g-dev: libarchive-dev:libarchive
  nlohmann-json3-dev:nlohmann-json libboost-dev:boost libisal-dev:isa-l libpugixml-dev:pugixml)
TEST_PACKAGES=(libgtest-dev:googletest libgmock-dev: curl: openssl: wget:wget tar:gnu-tar libarchive-tools:
  mandoc: zsh: git:git xz-utils:xz bzip2: zstd:zstd zip: nginx-light:nginx)

say() { printf '==> %s\n' "$*" >&2; }
warn() { printf 'warning: %s\n' "$*" >&2; }
die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}
have() { command -v "$1" >/dev/null; }
cores() { getconf _NPROCESSORS_ONLN; }

as_root() {
  if [ "$(id -u)" = 0 ]; then
    "$@"
  elif have sudo; then
    sudo "$@"
  else
    die "this step needs root, and sudo is missing. Run it as root, then try again: $*"
  fi
}

apt_has() { [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]; }

apt_update_once() {
  # One broken source fails the update, though the others may well have what we need.
  [ -n "${apt_is_fresh:-}" ] || as_root apt-get update -qq || warn "apt-get update failed; using the lists at hand"
  apt_is_fresh=1
}

# install_packages APT_NAME:HOMEBREW_NAME... installs those that are missing.
install_packages() {
  local pair missing=()
  if have apt-get; then
    for pair in "$@"; do
      [ -z "${pair%:*}" ] || apt_has "${pair%:*}" || missing+=("${pair%:*}")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    say "Installing ${missing[*]}"
    apt_update_once
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
      -o DPkg::Lock::Timeout=300 "${missing[@]}" >&2
  elif have brew; then
    for pair in "$@"; do
      [ -z "${pair#*:}" ] || brew list --versions "${pair#*:}" >/dev/null || missing+=("${pair#*:}")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    say "Installing ${missing[*]}"
    brew install "${missing[@]}" >&2
  else
    warn "found neither apt nor Homebrew; going on as if these were installed: ${*%:*}"
  fi
}

# need_program NAME APT_NAME:HOMEBREW_NAME installs the package unless PATH has the program.
need_program() { have "$1" || install_packages "$2"; }

install_build_packages() {
  install_packages "${BUILD_PACKAGES[@]}"
  if ! have apt-get && have brew; then
    # Homebrew keeps libarchive out of the search path, because macOS has one too, without headers.
    local prefixes
    prefixes=$(brew --prefix libarchive):$(brew --prefix)
    export CMAKE_PREFIX_PATH=$prefixes${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
    export PKG_CONFIG_PATH=${prefixes%%:*}/lib/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
  fi
}

install_test_packages() {
  install_build_packages
  install_packages "${TEST_PACKAGES[@]}"
  need_program npm npm:node
}

need_python() {
  local recent='import sys; sys.exit(sys.version_info < (3, 10))'
  python3 -c "$recent" 2>/dev/null || install_packages python3:python
  hash -r
  python3 -c "$recent" || die "this script needs Python 3.10 or later as python3"
}

# use_python_environment NAME REQUIREMENTS puts first on PATH a virtual environment that has these requirements.
use_python_environment() {
  local folder=$PTX_TOOLS_DIR/$1
  if ! cmp -s "$2" "$folder/requirements.txt"; then
    say "Installing ${2#"$PTX_ROOT/"} in $folder"
    need_python
    python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv:python
    [ -x "$folder/bin/pip" ] || python3 -m venv "$folder"
    "$folder/bin/pip" install --quiet --disable-pip-version-check -r "$2"
    cp "$2" "$folder/requirements.txt"
  fi
  PATH=$folder/bin:$PATH
}

use_python_tools() { use_python_environment python "$PTX_ROOT/scripts/requirements.txt"; }

# conda_environment FOLDER PACKAGE... installs these packages of conda-forge there, unless that is done.
conda_environment() {
  local folder=$1
  shift
  [ "$(cat "$folder/packages.txt" 2>/dev/null)" != "$*" ] || return 0
  have micromamba || die "micromamba is not on PATH. Install it (https://mamba.readthedocs.io), then try again"
  rm -rf "$folder"
  micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@" >&2
  echo "$*" >"$folder/packages.txt"
}

# fetch_sources PACKAGE... unpacks these source packages of Debian or Ubuntu in the working folder.
fetch_sources() {
  local apt=(-qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o "Dir::Etc::SourceParts=$PWD/none"
    -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/cache" -o "APT::Sandbox::User=$(id -un)")
  mkdir -p none lists/partial cache
  apt_update_once
  # shellcheck disable=SC2016 # apt expands these.
  apt-get indextargets --format '$(ORIGIN) deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' 'Created-By: Packages' |
    sed -nE 's/^(Debian|Ubuntu) (deb-src .* (main|universe))$/\2/p' | sort -u >sources.list
  apt-get "${apt[@]}" update
  local package
  for package in "$@"; do
    apt-get "${apt[@]}" source "$package" >/dev/null && continue
    # A mirror may list a security update before it has the files.
    warn "taking $package from the last point release, WITHOUT its latest security update. Do not publish this build"
    # shellcheck source=/dev/null
    apt-get "${apt[@]}" source "$package/$(. /etc/os-release && echo "$VERSION_CODENAME")" >/dev/null
  done
}

# Programs that others wrote, to test and measure against.
install_peers() {
  install_packages fuse3:
  conda_environment "$PTX_TOOLS_DIR/peers" gcsfuse rclone minio-server
  conda_environment "$PTX_TOOLS_DIR/s5cmd" s5cmd
  (cd "$PTX_ROOT" && python3 -m tests.support.fake_gcs)
}

# without_network COMMAND... runs it where there is nothing but loopback, for servers and peers that others wrote. Linux.
without_network() {
  need_program ip iproute2:
  # shellcheck disable=SC2016  # The inner shell expands it.
  unshare --net --mount --map-root-user sh -c 'ip link set lo up && exec "$@"' sh "$@"
}

configure() { (cd "$PTX_ROOT" && cmake --preset "$1" --log-level=WARNING >&2); }

# build PRESET [TARGET...] builds everything, or these targets, in build/PRESET.
build() {
  local preset=$1
  shift
  say "Building in build/$preset"
  configure "$preset"
  cmake --build "$PTX_ROOT/build/$preset" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(cores)}" ${1:+--target} "$@" >&2
}
