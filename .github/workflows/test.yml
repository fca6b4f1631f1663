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
        with:
          fetch-depth: 0 # The tests build the last release.
      - uses: mamba-org/setup-micromamba@v3
      - run: .ci/run

  macos:
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # The tests build the last release.
      - run: scripts/test.sh

  packages:
    uses: ./.github/workflows/packages.yml

  windows:
    uses: ./.github/workflows/windows.yml
