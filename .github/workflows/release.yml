name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
jobs:
  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false
      - name: Check that the tag names this source's version
        run: |
          make build
          test "v$(bin/slipway version --client | awk '{ print $2 }')" = "$GITHUB_REF_NAME"
      - name: Build the packages
        run: make dist PLATFORMS="linux/amd64 linux/arm64 darwin/arm64 windows/amd64"
      - name: Publish them
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file CHANGELOG.md dist/*
        env:
          GH_TOKEN: ${{ github.token }}
