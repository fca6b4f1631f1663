name: Packages

on:
  workflow_call:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v3
      - run: scripts/wheel.sh
      - if: runner.os == 'Linux'
        name: Allow the user namespaces that the bare root needs
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - if: runner.os == 'Linux'
        run: scripts/test-packages.sh
      - if: runner.os == 'macOS'
        run: pip install dist/*.whl && ptx --version && python packaging/smoke_test.py
      - uses: actions/upload-artifact@v7
        with:
          name: dist-${{ matrix.system }}
          path: dist/
          if-no-files-found: error
