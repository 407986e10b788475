{{- /* Binds the role called "name" to the controller: a Role if there is a "namespace", or else a ClusterRole. Its rules follow. */}}
{{- define "nodefit.controller.role" -}}
{{- $kind := ternary "Role" "ClusterRole" (hasKey . "namespace") }}
{{- $metadata := pick . "name" "namespace" }}
{{- $_ := set $metadata "labels" (include "nodefit.controller.labels" .root | fromYaml) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: nodefit-controller, namespace: {{ .root.Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
{{- end }}

{{- if (.Values.controller).enabled }}
{{- $on := include "nodefit.controller.enabledJobs" . | fromJson }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nodefit-controller
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "nodefit.controller.labels" . | nindent 4 }}
---
{{ include "nodefit.controller.role" (dict "root" . "name" "nodefit-controller") }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  {{- if or $on.deadAgents $on.drains }}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  {{- end }}
  {{- if or $on.drains $on.acceptance }}
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  {{- end }}
  {{- if $on.drains }}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [get]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  {{- end }}
  {{- if $on.waves }}
  - {apiGroups: [lifecycle.k8s.io], resources: [evictionrequests], verbs: [get, create, delete]}
  {{- end }}
---
{{ include "nodefit.controller.role" (dict "root" . "name" "nodefit-controller" "namespace" .Release.Namespace) }}
rules:
  # Leader election, which also sends an Event. RBAC cannot limit "create" to a name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [nodefit-controller], verbs: [get, update]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  {{- if $on.slots }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch, delete]}
  {{- end }}
  {{- if or $on.drains $on.acceptance }}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, create, patch]}
  {{- end }}
  {{- if $on.acceptance }}
  # A test's result is in its log. Its Job is deleted if it passes, or must give way to a pod.
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [batch], resources: [jobs], verbs: [delete]}
  {{- end }}
  {{- if $on.waves }}
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch, update, delete]}
  {{- end }}
---
{{- /* Events about a Node live in the default namespace. */}}
{{ include "nodefit.controller.role" (dict "root" . "name" "nodefit-controller-events" "namespace" "default") }}
rules:
  - {apiGroups: [""], resources: [events], verbs: [create]}
{{- end }}
