{{- $labels := include "nodefit.labels" . | fromYaml }}
{{- with .Values.metrics.podMonitor }}
{{- if .enabled }}
{{- if not $.Values.metrics.expose }}{{ fail "metrics.podMonitor needs metrics.expose: true" }}{{ end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: nodefit
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- merge (dict) $labels .labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: nodefit
  jobLabel: app.kubernetes.io/name
  podMetricsEndpoints:
    - port: http
      interval: {{ .interval }}
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
{{- end }}
{{- end }}
{{- with .Values.metrics.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: nodefit
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- merge (dict) $labels .labels | toYaml | nindent 4 }}
spec:
  {{- $.Files.Get "files/alerts.yaml" | replace "readiness.k8s.io/nodefit" (include "nodefit.joinTaint" $) | replace "docs/runbooks.md" (.runbookURL | default "docs/runbooks.md") | trim | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.metrics.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: nodefit-dashboard
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- merge (dict) $labels .labels | toYaml | nindent 4 }}
data:
  nodefit.json: |
    {{- $.Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
