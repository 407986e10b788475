#!/bin/sh
# Packages the chart with a release's version, image and runbooks. A step of release.sh.
# Usage: chart.sh FOLDER
set -eu
out=$1
# shellcheck source=deploy/release/settings.sh
. deploy/release/settings.sh

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
chart=$stage/nodefit
cp -R deploy/chart "$chart"

# edit FILE PATTERN REPLACEMENT keeps the file's comments, which "helm show values" prints.
edit() {
	grep -Eq -e "$2" "$1" || fail "deploy/chart${1#"$chart"} no longer has a line that matches '$2'"
	sed -Ei "s|$2|$3|" "$1"
}

edit "$chart/values.yaml" '^  repository: localhost/nodefit$' "  repository: $IMAGE_REPOSITORY"
sed -i '/# No image is published/d' "$chart/values.yaml"
edit "$chart/values.yaml" 'runbookURL: ""' "runbookURL: \"$DOCS_URL/runbooks.md\""
# The chart fills in these images itself, but people also copy the files.
for job in "$chart"/files/jobs/*.yaml; do
	edit "$job" 'image: localhost/nodefit:[0-9.]+' "image: $RELEASE_IMAGE"
done
printf 'home: %s\nsources: [%s]\n' "$REPOSITORY" "$REPOSITORY" >>"$chart/Chart.yaml"
cp LICENSE "$chart"
find "$chart" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +

helm package "$chart" --version "${VERSION#v}" --app-version "${VERSION#v}" --destination "$out" >/dev/null
