name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - uses: mamba-org/setup-micromamba@v3
      - name: Allow the user namespaces in which peers and wine run
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  other-builds:
    strategy:
      fail-fast: false
      matrix:
        command: [scripts/sanitize.sh, scripts/fuzz.sh 30, scripts/compile-for-macos.sh]
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - run: ${{ matrix.command }}

  macos:
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - run: scripts/test.sh

  packages:
    uses: ./.github/workflows/packages.yml

  windows:
    uses: ./.github/workflows/windows.yml
