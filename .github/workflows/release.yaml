name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  test:
    uses: ./.github/workflows/ci.yaml
  publish:
    needs: test
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
      # For signing with the workflow's own identity.
      id-token: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install Rust and micromamba
        run: |
          rustup toolchain install 1.95 --profile minimal --target aarch64-unknown-linux-gnu
          rustup default 1.95
          conda create --yes --quiet --prefix "$RUNNER_TEMP/mamba" --override-channels --channel conda-forge micromamba
          echo "$RUNNER_TEMP/mamba/bin" >>"$GITHUB_PATH"
      - name: Build
        run: |
          grep -qxF "version: ${GITHUB_REF_NAME#v}" charts/lastcall/Chart.yaml || {
            echo "The tag $GITHUB_REF_NAME is not the chart's version." >&2
            exit 1
          }
          sudo apt-get update -qq
          sudo apt-get install -qqy gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user-static
          make release REGISTRY="ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" \
            DOWNLOADS="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
      - name: Publish
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          make publish COSIGN_KEY=keyless
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/release/files/*
