apiVersion: v1
kind: ConfigMap
metadata:
  name: nodefit
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "nodefit.labels" . | nindent 4 }}
data:
  config.yaml: |
    # nodefit: begin
    {{- include "nodefit.config" . | nindent 4 }}
    # nodefit: end
{{- with .Values.scripts }}
{{- if not $.Values.allowExec }}{{ fail "scripts need allowExec: true" }}{{ end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: nodefit-scripts
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- include "nodefit.labels" $ | nindent 4 }}
data:
  {{- toYaml . | nindent 2 }}
{{- end }}
