#!/bin/sh
# Builds programs for a release, from the top of the checkout.
# Usage: build.sh VERSION [OS/]ARCH FOLDER [PROGRAM...]
# With no program, it only checks that it has the compilers. RELEASE_IMAGE and DOCS_URL, if set,
# tell the programs where their release's image and manual are.
set -eu
version=$1 os=linux arch=${2#*/} out=$3
case $2 in */*) os=${2%/*} ;; esac
shift 3

case $arch in
"$(go env GOHOSTARCH)") cc=gcc ;;
amd64) cc=x86_64-linux-gnu-gcc ;;
arm64) cc=aarch64-linux-gnu-gcc ;;
*) echo "nodefit is built for amd64 and arm64, not for '$arch'" >&2 && exit 1 ;;
esac
if [ "$os" = linux ] && ! command -v "$cc" >/dev/null; then
	echo "nodefit-nvml and nodefit-cuda for $arch need $cc (Debian's crossbuild-essential-$arch)" >&2
	exit 1
fi

stamp='-X nodefit.io/nodefit/internal/version'
ldflags="-s -w $stamp.stamped=$version${RELEASE_IMAGE:+ $stamp.image=$RELEASE_IMAGE}${DOCS_URL:+ $stamp.docs=$DOCS_URL}"
# go-nvml binds calls that NVIDIA has deprecated, and each would print a warning.
export CGO_CFLAGS="${CGO_CFLAGS:--O2 -g -Wno-deprecated-declarations}"
for program; do
	case $program in
	nodefit-nvml | nodefit-cuda) cgo=1 ;;
	*) cgo=0 ;;
	esac
	CGO_ENABLED=$cgo CC=$cc GOOS=$os GOARCH=$arch go build -tags grpcnotrace -ldflags "$ldflags" -o "$out/" "./cmd/$program"
done
