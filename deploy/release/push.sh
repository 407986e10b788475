#!/bin/sh
# Pushes the two images that release.sh left in DIST, from the top of the checkout.
# "make push-release" runs it, with VERSION, IMAGE_REPOSITORY and DIST in the environment.
# Usage: push.sh [FLAG OF "skopeo copy"...]
set -eu
# shellcheck source=deploy/release/settings.sh
. deploy/release/settings.sh

expect_version
expect_image_repository
need skopeo sha256sum tar
image=$IMAGE_REPOSITORY:${VERSION#v}

cd "$DIST" 2>/dev/null || fail "there is no folder $DIST: run 'make release' first"
for suffix in '' -shell; do
	archive=nodefit_${VERSION}_image$suffix.oci.tar
	[ -f "$archive" ] || fail "there is no $DIST/$archive: run 'make release' first"
	grep -Fqx "$(sha256sum "$archive")" SHA256SUMS || fail "$DIST/$archive does not match $DIST/SHA256SUMS"
	# The release's chart and plugin ask for the name that the archive was made with.
	tar -xOf "$archive" index.json | grep -Fq "\"$image$suffix\"" || fail "$DIST/$archive was made for another IMAGE_REPOSITORY than $IMAGE_REPOSITORY"
done
for suffix in '' -shell; do
	skopeo copy --all --preserve-digests "$@" "oci-archive:nodefit_${VERSION}_image$suffix.oci.tar" "docker://$image$suffix"
done
