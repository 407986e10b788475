# Makes a release from a tag, and publishes it: the images on ghcr.io, and the files on the repository's page.
name: release

on:
  push:
    tags: ["v*"]

permissions: {}

env:
  VERSION: ${{ github.ref_name }}

jobs:
  # The compilers and other tools run in this job, whose token can only read.
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
          cache: false
      - name: Install the tools
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends buildah crossbuild-essential-arm64 zip
          "$CONDA/bin/conda" create -q -y -p "$RUNNER_TEMP/tools" --override-channels -c conda-forge kubernetes-helm=4.2.0 syft=1.44.0
          echo "$RUNNER_TEMP/tools/bin" >>"$GITHUB_PATH"
      - name: Make the release
        run: make release REPOSITORY="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" IMAGE_REPOSITORY="ghcr.io/${GITHUB_REPOSITORY,,}"
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
          if-no-files-found: error
          retention-days: 7

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - name: Check the files
        working-directory: dist
        run: sha256sum --check SHA256SUMS
      - name: Install skopeo
        run: sudo apt-get update && sudo apt-get install -y --no-install-recommends skopeo
      # The images go first, so that no published chart names an image that is missing.
      - name: Push the images
        env:
          TOKEN: ${{ github.token }}
        run: |
          skopeo login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          make push-release IMAGE_REPOSITORY="ghcr.io/${GITHUB_REPOSITORY,,}"
      - name: Publish the files
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          flags=(--verify-tag --generate-notes --title "nodefit $VERSION")
          if [[ $VERSION == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$VERSION" "${flags[@]}" dist/*
