#!/bin/sh
# Writes each of the Dockerfile's two images as an OCI archive for all of ARCHES. A step of release.sh.
# Usage: images.sh PROGRAMS FOLDER, where PROGRAMS has a folder linux_ARCH for each architecture
set -eu
programs=$1 out=$2
# shellcheck source=deploy/release/settings.sh
. deploy/release/settings.sh

# The glibc of the Dockerfile's base images is 2.36.
base_glibc=36

stage=$(mktemp -d)
list=localhost/nodefit-release-$$
clean() {
	buildah manifest rm "$list" >/dev/null 2>&1 || true
	for arch in $ARCHES; do buildah rmi "$list:$arch" >/dev/null 2>&1 || true; done
}
trap 'clean; rm -rf "$stage"' EXIT
trap 'exit 1' HUP INT TERM

# These folders take the place of the Dockerfile's "build" stage, so nothing is compiled again.
for arch in $ARCHES; do
	mkdir -p "$stage/$arch/out"
	for program in nodefit nodefit-nvml nodefit-cuda nodefit-controller; do
		install -m 755 "$programs/linux_$arch/$program" "$stage/$arch/out"
	done
	glibc=$(grep -aho 'GLIBC_2\.[0-9]*' "$stage/$arch/out/nodefit-nvml" "$stage/$arch/out/nodefit-cuda" | cut -d. -f2 | sort -n | tail -n 1)
	if [ -z "${BASE_IMAGE:+${SHELL_IMAGE-}}" ] && [ "${glibc:-0}" -gt "$base_glibc" ]; then
		fail "nodefit-nvml or nodefit-cuda for $arch needs glibc 2.$glibc, and the base images have 2.$base_glibc: build on Debian 12, or set BASE_IMAGE and SHELL_IMAGE"
	fi
done

for target in minimal shell; do
	case $target in
	minimal) suffix= ;;
	shell) suffix=-shell ;;
	esac
	buildah manifest create "$list" >/dev/null
	for arch in $ARCHES; do
		buildah build --quiet --format oci --platform "linux/$arch" --target "$target" --build-context "build=$stage/$arch" \
			--build-arg "BUILDARCH=$(go env GOHOSTARCH)" \
			${BASE_IMAGE:+--build-arg "BASE_IMAGE=$BASE_IMAGE"} ${SHELL_IMAGE:+--build-arg "SHELL_IMAGE=$SHELL_IMAGE"} \
			--label "org.opencontainers.image.source=$REPOSITORY" --label "org.opencontainers.image.version=$VERSION" \
			--label org.opencontainers.image.licenses=Apache-2.0 --timestamp "$SOURCE_DATE_EPOCH" --tag "$list:$arch" . >/dev/null
		buildah manifest add "$list" "containers-storage:$list:$arch" >/dev/null
	done
	buildah manifest push --quiet --all --format oci "$list" "oci-archive:$out/nodefit_${VERSION}_image$suffix.oci.tar:$RELEASE_IMAGE$suffix"
	clean
done
