name: Portability

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  cross:
    strategy:
      fail-fast: false
      matrix:
        target: [aarch64, ppc64le, libc++]
    runs-on: ubuntu-24.04
    container: debian:bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - run: scripts/cross.sh ${{ matrix.target }}
