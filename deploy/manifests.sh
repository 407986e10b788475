#!/bin/sh
# Generates the chart's schema, and renders the chart's defaults for kubectl and kustomize.
# Usage: manifests.sh FOLDER
set -eu
out=$1
header='# Generated from deploy/chart by "make manifests". Do not edit.'

deploy=$(dirname "$0")
schema=$(go -C "$deploy" run ./schema ../test/compat/names.txt)
mkdir -p "$out/chart"
printf '%s\n' "$schema" >"$out/chart/values.schema.json"

rendered=$(helm template nodefit "$deploy/chart" --namespace kube-system --kube-version 1.37.0)
# Releases of Helm differ in their blank lines.
printf '%s\n%s\n' "$header" "$rendered" | sed '/^# Source: /d; /^$/d' >"$out/nodefit.yaml"

cat >"$out/kustomization.yaml" <<END
$header
# Use it as a base, and replace the image localhost/nodefit. Keep the objects' names and
# namespaces, which they know each other by: to change those, render the chart.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - nodefit.yaml
END
