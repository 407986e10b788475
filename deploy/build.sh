#!/bin/sh
# Builds programs for a release, from the top of the checkout.
# Usage: build.sh VERSION ARCH FOLDER PROGRAM...
set -eu
version=$1 arch=$2 out=$3
shift 3

case $arch in
"$(go env GOHOSTARCH)") cc=gcc ;;
amd64) cc=x86_64-linux-gnu-gcc ;;
arm64) cc=aarch64-linux-gnu-gcc ;;
*) echo "nodefit is built for amd64 and arm64, not for '$arch'" >&2 && exit 1 ;;
esac
if ! command -v "$cc" >/dev/null; then
	echo "nodefit-nvml and nodefit-cuda for $arch need $cc (Debian's crossbuild-essential-$arch)" >&2
	exit 1
fi

# go-nvml binds calls that NVIDIA has deprecated, and each would print a warning.
export CGO_CFLAGS="${CGO_CFLAGS:--O2 -g -Wno-deprecated-declarations}"
for program; do
	case $program in
	nodefit-nvml | nodefit-cuda) cgo=1 ;;
	*) cgo=0 ;;
	esac
	CGO_ENABLED=$cgo CC=$cc GOOS=linux GOARCH=$arch go build -tags grpcnotrace -o "$out/$program" \
		-ldflags "-s -w -X nodefit.io/nodefit/internal/version.stamped=$version" "./cmd/$program"
done
