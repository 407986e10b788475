{{- if (.Values.controller).enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: nodefit-controller
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "nodefit.controller.labels" . | nindent 4 }}
data:
  {{- include "nodefit.controller.files" . | nindent 2 }}
{{- end }}
