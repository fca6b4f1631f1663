name: Windows

on:
  workflow_call:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - run: scripts/windows.sh
      - uses: actions/upload-artifact@v7
        with:
          name: dist-windows
          path: dist/
          if-no-files-found: error

  test:
    needs: build
    runs-on: windows-2025
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v8
        with:
          name: dist-windows
          path: dist
      - run: pip install --no-index --find-links dist ptx-transfer
      - run: python tests/windows/native.py --verbose
      - run: python packaging/smoke_test.py
