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
  deadAgents, slots, waves
  drains   a wave or a repair may take a node out of service
*/}}
{{- define "nodefit.controller.enabledJobs" -}}
{{- $config := .Values.controller.config | default dict }}
{{- $on := dict }}
{{- range list "deadAgents" "slots" "waves" }}
  {{- $_ := set $on . (get $config . | default dict | dig "enabled" true) }}
{{- end }}
{{- $repair := $config.repair | default dict }}
{{- $repairs := and ($repair.enabled | default false) (eq ($repair.mode | default "observe") "enforce") }}
{{- set $on "drains" (or $on.waves $repairs) | toJson }}
{{- end }}

{{- /* A shipped Job, with this release's image. Takes "root", and the "text" of its manifest. */}}
{{- define "nodefit.controller.shippedJob" -}}
{{- $job := fromYaml .text }}
{{- $pod := $job.spec.template.spec }}
{{- range $pod.containers }}
  {{- $_ := set . "image" (include "nodefit.controller.jobImage" $.root) }}
  {{- $_ := set . "imagePullPolicy" $.root.Values.image.pullPolicy }}
{{- end }}
{{- range .root.Values.image.pullSecrets }}
  {{- $_ := set $pod "imagePullSecrets" (append ($pod.imagePullSecrets | default list) (dict "name" .)) }}
{{- end }}
{{- toYaml $job }}
{{ end }}

{{- /* The files of the controller's ConfigMap, by name: its config, and the Jobs. */}}
{{- define "nodefit.controller.files" -}}
{{- $config := deepCopy (.Values.controller.config | default dict) }}
{{- $repair := $config.repair | default dict }}
{{- $files := deepCopy (.Values.controller.jobs | default dict) }}
{{- if hasKey $files "config.yaml" }}{{ fail "controller.jobs cannot have a file called config.yaml" }}{{ end }}
{{- range $key, $name := $repair.jobs }}
  {{- if not $name }}
    {{- $_ := unset $repair.jobs $key }}
  {{- else if and $repair.enabled (not (hasKey $files $name)) }}
    {{- $text := $.Files.Get (print "files/jobs/" $name) }}
    {{- if not $text }}
      {{- fail (printf "controller.config.repair.jobs.%s names %s, which is neither in controller.jobs nor shipped" $key $name) }}
    {{- end }}
    {{- $_ := set $files $name (include "nodefit.controller.shippedJob" (dict "root" $ "text" $text)) }}
  {{- end }}
{{- end }}
{{- with .Values.controller.webhook }}
{{- if .secretName }}
  {{- if $repair.webhook }}{{ fail "give either controller.webhook.secretName or controller.config.repair.webhook" }}{{ end }}
  {{- $webhook := dict "urlFile" "/etc/nodefit-webhook/url" }}
  {{- if .tokenKey }}{{ $_ := set $webhook "tokenFile" "/etc/nodefit-webhook/token" }}{{ end }}
  {{- $_ := set $config "repair" (set $repair "webhook" $webhook) }}
{{- end }}
{{- end }}
{{- set $files "config.yaml" (print (toYaml $config) "\n") | toYaml }}
{{- end }}

{{- /* The name of every gate that the config, with any of its overrides, may have. */}}
{{- define "nodefit.controller.gates" -}}
{{- $config := .Values.config | default dict }}
{{- $gates := list "clock" "gpu" "hardware" "network" "rdma" "storage" "system" }}
{{- range prepend ($config.overrides | default list) $config }}
  {{- $gates = concat $gates (keys (.gates | default dict)) }}
{{- end }}
{{- uniq $gates | sortAlpha | toJson }}
{{- end }}
