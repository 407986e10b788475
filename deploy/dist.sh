#!/bin/sh
# Makes an archive for each architecture, and their checksums, from the top of the checkout.
# Usage: dist.sh VERSION FOLDER ARCH...
set -eu
version=$1 out=$2
shift 2

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$out"
for arch; do
	name=nodefit_${version}_linux_$arch
	deploy/build.sh "$version" "$arch" "$stage/$name" nodefit nodefit-nvml nodefit-cuda nodefit-controller kubectl-nodefit
	cp LICENSE deploy/nodefit.service "$stage/$name"
	deploy/archive.sh "$out/$name.tar.gz" "$stage" "$name"
done
cd "$out"
sha256sum "nodefit_${version}"_linux_*.tar.gz >SHA256SUMS
