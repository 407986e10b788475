{{- if (.Values.controller).enabled }}
{{- $labels := include "nodefit.controller.labels" . | fromYaml }}
{{- with .Values.metrics.podMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: nodefit-controller
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- merge (dict) $labels .labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: nodefit-controller
  jobLabel: app.kubernetes.io/name
  podMetricsEndpoints:
    - port: http
      interval: {{ .interval }}
{{- end }}
{{- end }}
{{- with .Values.metrics.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: nodefit-controller
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- merge (dict) $labels .labels | toYaml | nindent 4 }}
spec:
  {{- $.Files.Get "files/controller-alerts.yaml" | replace "docs/runbooks.md" (.runbookURL | default "docs/runbooks.md") | trim | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
