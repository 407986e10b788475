{{- /*
A shipped Job, with this release's image and state folder. Takes "root", the file's "name", and the
"key" of the controller's config that names it.
*/}}
{{- define "nodefit.controller.shippedJob" -}}
{{- $text := .root.Files.Get (print "files/jobs/" .name) }}
{{- if not $text }}
  {{- fail (printf "controller.config.%s names %s, which is neither in controller.jobs nor shipped" .key .name) }}
{{- end }}
{{- $job := fromYaml $text }}
{{- $pod := $job.spec.template.spec }}
{{- range $pod.containers }}
  {{- $image := ternary "nodefit.controller.jobImage" "nodefit.controller.image" (hasSuffix "-shell" .image) }}
  {{- $_ := set . "image" (include $image $.root) }}
  {{- $_ := set . "imagePullPolicy" $.root.Values.image.pullPolicy }}
{{- end }}
{{- range $pod.volumes }}
  {{- with .hostPath }}{{ $_ := set . "path" (replace "/var/lib/nodefit" $.root.Values.stateDir .path) }}{{ end }}
{{- end }}
{{- range .root.Values.image.pullSecrets }}
  {{- $_ := set $pod "imagePullSecrets" (append ($pod.imagePullSecrets | default list) (dict "name" .)) }}
{{- end }}
{{- toYaml $job }}
{{ end }}

{{- /* The files of the controller's ConfigMap, by name: its config, and the Jobs. */}}
{{- define "nodefit.controller.files" -}}
{{- $config := deepCopy (.Values.controller.config | default dict) }}
{{- $files := deepCopy (.Values.controller.jobs | default dict) }}
{{- if hasKey $files "config.yaml" }}{{ fail "controller.jobs cannot have a file called config.yaml" }}{{ end }}

{{- /* The names of the files that are needed, by the key that names each. */}}
{{- $needed := dict }}
{{- $repair := $config.repair | default dict }}
{{- range $action, $name := $repair.jobs }}
  {{- if not $name }}
    {{- $_ := unset $repair.jobs $action }}
  {{- else if $repair.enabled }}
    {{- $_ := set $needed (print "repair.jobs." $action) $name }}
  {{- end }}
{{- end }}
{{- $acceptance := $config.acceptance | default dict }}
{{- range $name, $test := $acceptance.tests }}
  {{- if kindIs "invalid" $test }}
    {{- $_ := unset $acceptance.tests $name }}
  {{- else if $acceptance.enabled }}
    {{- $key := printf "acceptance.tests.%s.job" $name }}
    {{- $_ := set $needed $key (required (printf "controller.config.%s must name the file of a Job" $key) $test.job) }}
  {{- end }}
{{- end }}
{{- range $key, $name := $needed }}
  {{- if not (hasKey $files $name) }}
    {{- $_ := set $files $name (include "nodefit.controller.shippedJob" (dict "root" $ "name" $name "key" $key)) }}
  {{- end }}
{{- end }}

{{- if and $acceptance.enabled (not $acceptance.tests) }}
  {{- fail "controller.config.acceptance.tests needs at least one test, such as burn: {job: burn.yaml, output: nodefit}" }}
{{- end }}
{{- if and $acceptance.enabled (not (include "nodefit.hasAcceptanceGate" .)) }}
  {{- fail "controller.config.acceptance is on, but no agent would ask for a test: set config.acceptance.enabled=true too, or set it in one of config.overrides" }}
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
