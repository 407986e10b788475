{{- /* Every object is called nodefit: two releases would fight over each Node. */}}

{{- define "nodefit.labels" -}}
app.kubernetes.io/name: nodefit
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "nodefit.image" -}}
{{- with .Values.image }}
  {{- if .digest }}{{ .repository }}@{{ .digest }}
  {{- else }}{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ if .shell }}-shell{{ end }}
  {{- end }}
{{- end }}
{{- end }}

{{- /* The config file: the user's settings over the profile's. */}}
{{- define "nodefit.config" -}}
{{- $config := dict }}
{{- if eq .Values.profile "unprivileged" }}
  {{- $off := list "gpu" "kubeletcert" "pods" }}
  {{- /* A custom probe with its name or condition displaces the built-in one, which may then have no settings. */}}
  {{- $own := .Values.config | default dict }}
  {{- range prepend ($own.overrides | default list) $own }}
    {{- range $name, $probe := .custom }}
      {{- if or (eq $name "pods") (eq ((($probe).condition).type | default "") "nodefit.io/PodsReady") }}{{ $off = without $off "pods" }}{{ end }}
    {{- end }}
  {{- end }}
  {{- $probes := dict }}
  {{- range $off }}
    {{- $_ := set $probes . (dict "enabled" false) }}
  {{- end }}
  {{- $_ := set $config "probes" $probes }}
{{- end }}
{{- mergeOverwrite $config (deepCopy (.Values.config | default dict)) | toYaml }}
{{- end }}

{{- /* "true" if the config, or any of its overrides, switches the acceptance gate on. Otherwise empty. */}}
{{- define "nodefit.hasAcceptanceGate" -}}
{{- $config := .Values.config | default dict }}
{{- $on := false }}
{{- range prepend ($config.overrides | default list) $config }}
  {{- $on = or $on (.acceptance).enabled }}
{{- end }}
{{- if $on }}true{{ end }}
{{- end }}

{{- define "nodefit.joinTaint" -}}
{{ (.Values.config).taints | default dict | dig "pendingPrefix" "readiness.k8s.io/nodefit" }}
{{- end }}

{{- /*
The names that the config, with any of its overrides, has agents write:
  pending, failed  taint prefixes
  evicting         taint keys that may be NoExecute
  labels           label prefixes
  conditions       condition types that custom probes choose
*/}}
{{- define "nodefit.names" -}}
{{- $config := .Values.config | default dict }}
{{- $pending := list (include "nodefit.joinTaint" .) }}
{{- $failed := list (($config.taints).failedPrefix | default "nodefit.io/") }}
{{- $labels := list }}
{{- $conditions := list }}
{{- $evictingGates := list }}
{{- range prepend ($config.overrides | default list) $config }}
  {{- with (.taints).pendingPrefix }}{{ $pending = append $pending . }}{{ end }}
  {{- with (.taints).failedPrefix }}{{ $failed = append $failed . }}{{ end }}
  {{- with (.labels).prefix }}{{ $labels = append $labels (printf "%s/" (trimSuffix "/" .)) }}{{ end }}
  {{- if ((.labels).featureFiles).enabled }}{{ $labels = append $labels "feature.node.kubernetes.io/" }}{{ end }}
  {{- range $probe := .custom }}
    {{- with (($probe).condition).type }}{{ $conditions = append $conditions . }}{{ end }}
  {{- end }}
  {{- range $name, $gate := .gates }}
    {{- if eq (($gate).effect | default "") "NoExecute" }}{{ $evictingGates = append $evictingGates $name }}{{ end }}
  {{- end }}
{{- end }}
{{- $evicting := list }}
{{- range $prefix := $failed }}
  {{- range $evictingGates }}{{ $evicting = append $evicting (print $prefix .) }}{{ end }}
{{- end }}
{{- dict "pending" (uniq $pending) "failed" (uniq $failed) "evicting" (uniq $evicting) "labels" (uniq $labels) "conditions" (uniq $conditions) | toJson }}
{{- end }}

{{- define "nodefit.mutatingAPI" -}}
{{- $served := .Capabilities.APIVersions }}
{{- if or ($served.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy") (semverCompare ">=1.36.0-0" .Capabilities.KubeVersion.Version) -}}
admissionregistration.k8s.io/v1
{{- else if $served.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy" -}}
admissionregistration.k8s.io/v1beta1
{{- else }}
  {{- fail (printf "joinTaintPolicy and tolerationPolicy need MutatingAdmissionPolicy, which this cluster (%s) does not serve" .Capabilities.KubeVersion.Version) }}
{{- end }}
{{- end }}
