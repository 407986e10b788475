apiVersion: v1
kind: ServiceAccount
metadata:
  name: nodefit
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "nodefit.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodefit
  labels:
    {{- include "nodefit.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [devicetaintrules], verbs: [list, create, delete]}
  {{- if .Values.rbac.readPods }}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nodefit
  labels:
    {{- include "nodefit.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodefit}
subjects:
  - {kind: ServiceAccount, name: nodefit, namespace: {{ .Release.Namespace | quote }}}
{{- /* Events about a Node live in the default namespace. */}}
{{- $events := dict "name" "nodefit-events" "namespace" "default" "rule" `{apiGroups: [""], resources: [events], verbs: [create, patch]}` }}
{{- $budget := dict "name" "nodefit-budget" "namespace" .Release.Namespace "rule" `{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, create, delete]}` }}
{{- range list $events $budget }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .name }}
  namespace: {{ .namespace }}
  labels:
    {{- include "nodefit.labels" $ | nindent 4 }}
rules:
  - {{ .rule }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .name }}
  namespace: {{ .namespace }}
  labels:
    {{- include "nodefit.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: nodefit, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
