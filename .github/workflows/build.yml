# Builds the command, the C library and a wheel for each platform, and tries the command and the wheel.
name: Build
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-14, windows-2022]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup default 1.95
      - run: cargo build --locked --release --package gpnd-cli --package gpnd-c
      - run: |
          pip install maturin
          maturin build --locked --release --manifest-path crates/gpnd-python/Cargo.toml --out dist
      - name: Fit in Python, and score with the command
        run: |
          pip install dist/*.whl
          python -c "import gpnd, numpy; gpnd.Detector.fit(numpy.random.rand(200, 2)).save('model')"
          echo 9,9 | target/release/gpnd score model - | grep true
      - name: Gather
        run: |
          cp LICENSE crates/gpnd-c/include/gpnd.h dist
          for name in gpnd gpnd.exe libgpnd_c.so libgpnd_c.dylib gpnd_c.dll gpnd_c.dll.lib; do
            if [[ -f target/release/$name ]]; then cp "target/release/$name" dist; fi
          done
      - uses: actions/upload-artifact@v4
        with:
          name: gpnd-${{ matrix.os }}
          path: dist
