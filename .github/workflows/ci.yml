name: CI
on: [push, pull_request]
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          # One check depends on this checkout by its git URL, which a shallow clone cannot serve.
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup default 1.95
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/registry
            ~/.cache/gpnd-cuda
            ~/.cache/gpnd-rust-*
            target
          key: ${{ hashFiles('Cargo.lock') }}
      - run: .ci/run
