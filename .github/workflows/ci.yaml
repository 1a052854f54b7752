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
        target: [test, test-long, lint, vulncheck, test-versions, conformance]
    steps:
    - uses: actions/checkout@v5
    - uses: ./.github/actions/setup
    - run: make ${{ matrix.target }}
  # hack/cluster needs cgroup v1, which these runners lack.
  pods:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    env:
      E2E_FLAGS: ${{ github.event_name == 'pull_request' && '-short' || '' }}
    steps:
    - uses: actions/checkout@v5
    - uses: ./.github/actions/setup
    - run: make e2e-kind
