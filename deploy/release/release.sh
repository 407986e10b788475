#!/bin/sh
# Makes every file of a release, from the top of the checkout, and publishes nothing.
# "make release" runs it. Its settings are in the environment:
#
#   VERSION                  the tag, such as v0.2.0
#   REPOSITORY               the web address of the git repository
#   IMAGE_REPOSITORY         where the images will be pushed
#   DOWNLOAD_URL, DOCS_URL   where the files and the docs folder will be; by default, as on GitHub
#   ARCHES                   of the Linux archives and the images
#   PLUGIN_PLATFORMS         OS/ARCH of each plugin archive
#   BASE_IMAGE, SHELL_IMAGE  other base images than the Dockerfile's
#   DIST                     the folder for the files
set -eu
# shellcheck source=deploy/release/settings.sh
. deploy/release/settings.sh

expect_version
expect_image_repository
REPOSITORY=${REPOSITORY-}
REPOSITORY=${REPOSITORY%/}
REPOSITORY=${REPOSITORY%.git}
expect_url REPOSITORY "$REPOSITORY" https://git.example.com/team/nodefit
DOWNLOAD_URL=${DOWNLOAD_URL:-$REPOSITORY/releases/download/$VERSION} DOCS_URL=${DOCS_URL:-$REPOSITORY/blob/$VERSION/docs}
DOWNLOAD_URL=${DOWNLOAD_URL%/} DOCS_URL=${DOCS_URL%/}
expect_url DOWNLOAD_URL "$DOWNLOAD_URL" "https://files.example.com/nodefit/$VERSION"
expect_url DOCS_URL "$DOCS_URL" "https://docs.example.com/nodefit/$VERSION"
expect ARCHES "$ARCHES" 'amd64|arm64|amd64 arm64|arm64 amd64' 'amd64, arm64 or both'
expect PLUGIN_PLATFORMS "$PLUGIN_PLATFORMS " '((linux|darwin|windows)/(amd64|arm64) +)+' 'a list such as "linux/amd64 darwin/arm64 windows/amd64"'

need go git tar gzip sha256sum buildah helm syft
case $PLUGIN_PLATFORMS in *windows*) need zip ;; esac
for platform in $ARCHES $PLUGIN_PLATFORMS; do
	deploy/build.sh "$VERSION" "$platform" "$DIST"
done
mkdir -p "$DIST"

RELEASE_IMAGE=$IMAGE_REPOSITORY:${VERSION#v}
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
export REPOSITORY DOWNLOAD_URL DOCS_URL RELEASE_IMAGE SOURCE_DATE_EPOCH

# DIST gets nothing until all is made, so a failure cannot leave half a release there.
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
trap 'exit 1' HUP INT TERM
out=$stage/out programs=$stage/programs
mkdir "$out" "$programs"

echo 'Packaging the chart'
deploy/release/chart.sh "$out"

echo "Building the Linux archives: $ARCHES"
# shellcheck disable=SC2086 # one word for each
deploy/dist.sh "$VERSION" "$out" $ARCHES
# The images, the plugin's archives and the SBOM are made of these same programs.
for arch in $ARCHES; do
	mkdir "$programs/linux_$arch"
	tar -C "$programs/linux_$arch" --strip-components=1 -xzf "$out/nodefit_${VERSION}_linux_$arch.tar.gz"
done

echo 'Building the images'
deploy/release/images.sh "$programs" "$out"

echo "Building the plugin's archives: $PLUGIN_PLATFORMS"
deploy/release/plugin.sh "$programs" "$out"

echo 'Writing the SBOM'
SYFT_CHECK_FOR_APP_UPDATE=false syft scan "dir:$programs" --source-name nodefit --source-version "$VERSION" \
	--override-default-catalogers go-module-binary-cataloger,file --output "spdx-json=$out/nodefit_$VERSION.spdx.json"

rm "$out/SHA256SUMS"
(cd "$out" && sha256sum -- *) >"$stage/SHA256SUMS"
mv "$out"/* "$stage/SHA256SUMS" "$DIST"
echo "Made in $DIST, with SHA256SUMS:"
cut -c 65- "$DIST/SHA256SUMS"
