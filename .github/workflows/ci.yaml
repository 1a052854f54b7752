name: CI
on:
  pull_request:
  push:
    branches: [main]
  schedule:
  - cron: "17 3 * * *"
  workflow_dispatch:
  workflow_call:
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        target: [test, test-long, lint, vulncheck, test-versions]
    steps:
    - uses: actions/checkout@v5
    - uses: ./.github/actions/setup
    - run: make ${{ matrix.target }}
  pods:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    env:
      TARGET: ${{ github.event_name == 'pull_request' && 'e2e-quick' || 'e2e' }}
    steps:
    - uses: actions/checkout@v5
    - uses: ./.github/actions/setup
    # The cluster's nodes are namespaces of this machine.
    - run: sudo --preserve-env env "PATH=$PATH" make "$TARGET"
