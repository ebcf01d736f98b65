# Builds the binaries and the wheel, and tries each on its own system. A tag such as v0.1.0 also drafts a release.
name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  binary:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          # The container sets the oldest glibc, which docs/install.md states.
          - { name: linux-x86_64, runner: ubuntu-24.04, container: "python:3.11-bookworm" }
          - { name: linux-aarch64, runner: ubuntu-24.04-arm, container: "python:3.11-bookworm" }
          - { name: darwin-x86_64, runner: macos-15-intel, container: "" }
          - { name: darwin-arm64, runner: macos-15, container: "" }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    defaults:
      run: { shell: bash }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        if: runner.os == 'macOS'
        with: { python-version: "3.11" }
      - run: packaging/build
      - name: Try it
        env:
          BINARY: dist/multica-local-${{ matrix.name }}
        run: |
          [[ $GITHUB_REF_TYPE != tag || $("$BINARY" --version) == "multica-local ${GITHUB_REF_NAME#v}" ]] || exit 1
          (($(wc -c <"$BINARY") <= 25 * 1024 * 1024)) || exit 1
          "$BINARY" test examples
          "$BINARY" demo --no-open --exit
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: dist/

  wheel:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: { python-version: "3.13" }
      - run: pip wheel --no-deps --wheel-dir dist .
      - name: Try it
        run: |
          pip install dist/*.whl
          multica-local test examples
      - uses: actions/upload-artifact@v4
        with: { name: wheel, path: dist/ }

  release:
    if: github.ref_type == 'tag'
    needs: [binary, wheel]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: { path: dist, merge-multiple: true }
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --draft --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
