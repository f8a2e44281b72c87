name: CI
on:
  pull_request:
  push:
    branches: [main]
  workflow_call:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          # The tests read the released commit.
          fetch-depth: 0
          persist-credentials: false
      - name: Install Rust and micromamba
        run: |
          rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt --target aarch64-unknown-linux-gnu
          rustup default 1.95
          conda create --yes --quiet --prefix "$RUNNER_TEMP/mamba" --override-channels --channel conda-forge micromamba
          echo "$RUNNER_TEMP/mamba/bin" >>"$GITHUB_PATH"
      - run: sudo --preserve-env env PATH="$PATH" HOME="$HOME" .ci/run
