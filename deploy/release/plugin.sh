#!/bin/sh
# Makes the plugin's archive for each of PLUGIN_PLATFORMS, and the krew manifest that names them.
# A step of release.sh. It builds into PROGRAMS/OS_ARCH each plugin that is not there yet.
# Usage: plugin.sh PROGRAMS FOLDER
set -eu
programs=$1 out=$2

# In a krew index it must be named nodefit.yaml, which here would read as the agent's manifest.
manifest=$out/krew.yaml
cat >"$manifest" <<END
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: nodefit
spec:
  version: $VERSION
  homepage: $REPOSITORY
  shortDescription: See what nodes are fit for, and maintain them
  description: |
    Shows what the nodefit agents have found on each node, explains why a node
    is tainted, and drains, tests and releases nodes for maintenance.
  caveats: |
    Most commands need nodefit's agents in the cluster. To install them, see
    $DOCS_URL/install.md
  platforms:
END

for platform in $PLUGIN_PLATFORMS; do
	os=${platform%/*} arch=${platform#*/}
	folder=$programs/${os}_$arch
	case $os in
	windows) program=kubectl-nodefit.exe format=zip ;;
	*) program=kubectl-nodefit format=tar.gz ;;
	esac
	archive=kubectl-nodefit_${VERSION}_${os}_$arch.$format

	[ -e "$folder/$program" ] || deploy/build.sh "$VERSION" "$platform" "$folder" kubectl-nodefit
	cp LICENSE "$folder"
	deploy/archive.sh "$out/$archive" "$folder" "$program" LICENSE
	sum=$(sha256sum <"$out/$archive")
	cat >>"$manifest" <<END
    - selector:
        matchLabels: {os: $os, arch: $arch}
      uri: $DOWNLOAD_URL/$archive
      sha256: "${sum%% *}"
      bin: $program
END
done
