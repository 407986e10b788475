{{- /* The name must not be "nodefit": a pod with that label counts as its node's agent. */}}
{{- define "nodefit.controller.labels" -}}
app.kubernetes.io/name: nodefit-controller
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- /* Not the "-shell" image, which has no CA certificates for the webhook. */}}
{{- define "nodefit.controller.image" -}}
{{- $image := merge (dict) .Values.image }}
{{- $_ := set $image "shell" false }}
{{- include "nodefit.image" (dict "Chart" .Chart "Values" (dict "image" $image)) }}
{{- end }}

{{- define "nodefit.controller.jobImage" -}}
{{- if .Values.controller.jobImage }}{{ .Values.controller.jobImage }}
{{- else if and .Values.image.digest (not .Values.image.shell) }}
  {{- fail "image.digest does not name a -shell image, which the shipped Jobs need: set controller.jobImage" }}
{{- else }}
  {{- include "nodefit.image" (dict "Chart" .Chart "Values" (dict "image" (merge (dict "shell" true) .Values.image))) }}
{{- end }}
{{- end }}

{{- /*
Which of the controller's jobs are on, with the defaults that the program has:
  deadAgents, slots, waves, acceptance
  drains   a wave or a repair may take a node out of service
*/}}
{{- define "nodefit.controller.enabledJobs" -}}
{{- $config := .Values.controller.config | default dict }}
{{- $on := dict }}
{{- range list "deadAgents" "slots" "waves" }}
  {{- $_ := set $on . (get $config . | default dict | dig "enabled" true) }}
{{- end }}
{{- $_ := set $on "acceptance" (($config.acceptance).enabled | default false) }}
{{- $repair := $config.repair | default dict }}
{{- $repairs := and ($repair.enabled | default false) (eq ($repair.mode | default "observe") "enforce") }}
{{- set $on "drains" (or $on.waves $repairs) | toJson }}
{{- end }}

{{- /* The name of every gate that the config, with any of its overrides, may have. */}}
{{- define "nodefit.controller.gates" -}}
{{- $config := .Values.config | default dict }}
{{- $gates := list "acceptance" "clock" "gpu" "hardware" "network" "rdma" "storage" "system" }}
{{- range prepend ($config.overrides | default list) $config }}
  {{- $gates = concat $gates (keys (.gates | default dict)) }}
{{- end }}
{{- uniq $gates | sortAlpha | toJson }}
{{- end }}
